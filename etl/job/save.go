package job

import (
	"errors"
	"io"
	"path/filepath"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/internal/atomicfile"
)

// Save writes the job to path atomically, preserving the comments and layout of the file at j.Path.
// It rebases relative paths on the new directory, and sets Path and Dir.
func (j *Job) Save(path string) error {
	if err := j.Validate(); err != nil {
		return err
	}
	saved := j.Clone()
	saved.Path, saved.Dir = path, filepath.Dir(path)
	files := append(listLookupPaths(saved.Steps), &saved.Source.Path, &saved.Database)
	for i := range saved.Links {
		files = append(files, &saved.Links[i].JobPath)
	}
	for _, file := range files {
		if atomicfile.IsSameFile(path, j.ResolvePath(*file)) {
			return fault.New(fault.Usage, "the job uses this file, so it cannot be saved over it").WithLocation(path, 0).
				WithHint("Choose another name, such as job.yaml.")
		}
		expanded := ExpandVariables(*file) // a variable that is still unset may be an absolute path
		isRelative := expanded != "" && expanded != "-" && !filepath.IsAbs(expanded) && !IsAddress(expanded) && !strings.HasPrefix(expanded, "${")
		if isRelative && atomicfile.ResolvePath(j.Dir) != atomicfile.ResolvePath(saved.Dir) {
			*file = makeRelativePath(saved.Dir, j.joinPath(*file))
		}
	}
	text := saved.FormatCommentedYAML()
	if before, err := readFile(j.Path); err == nil {
		text = saved.updateText(before)
	}
	if _, err := Parse([]byte(text), path); err != nil {
		return err
	}
	err := atomicfile.Replace(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	if err == nil {
		*j = *saved
	}
	return err
}

// makeRelativePath returns path relative to dir, as the inverse of ResolvePath, or else the absolute path.
func makeRelativePath(dir, path string) string {
	dir, errDir := filepath.Abs(dir)
	absolute, errPath := filepath.Abs(path)
	relative, err := filepath.Rel(dir, absolute)
	if errors.Join(errDir, errPath, err) != nil {
		return atomicfile.ResolvePath(path)
	}
	return filepath.ToSlash(relative)
}
