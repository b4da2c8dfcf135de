package facts

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

// inboundLink is a column of a fact table that refers to the open dimension.
type inboundLink struct {
	table  *etl.Facts
	column string
}

type versionScreen struct {
	session   *session.Session
	list      *factList
	executor  *task.Executor
	version   *state.VersionRef // links were read for it
	links     []inboundLink
	linkIndex int
	err       error
}

// NewVersionScreen returns the screen that lists the facts of state.Project.FactVersion.
func NewVersionScreen(s *session.Session) session.Screen {
	return &versionScreen{session: s, list: newFactList(s), executor: s.TaskRunner.NewExecutor("Opening the facts")}
}

func listInboundLinks(ctx context.Context, dimension *job.Job) (inbound []inboundLink, err error) {
	database := dimension.ResolveDatabase()
	names, err := etl.ListFactTables(database)
	for _, name := range names {
		stored, err := etl.ReadStoredJob(database, name)
		if err != nil {
			return nil, err
		}
		table, err := etl.OpenFacts(stored)
		if err != nil {
			return nil, err
		}
		links, err := table.ListLinks(ctx)
		if err != nil {
			return nil, err
		}
		for _, link := range links {
			if strings.EqualFold(link.Table, dimension.Table) {
				inbound = append(inbound, inboundLink{table, link.Column})
			}
		}
	}
	return inbound, err
}

func (sc *versionScreen) SyncState() tea.Cmd {
	if s := sc.session; sc.version != s.FactVersion {
		sc.version, sc.links, sc.err = s.FactVersion, nil, nil
		j := s.Job
		return task.StartAndApply(sc.executor, func(ctx task.Context) ([]inboundLink, error) { return listInboundLinks(ctx, j) },
			func(links []inboundLink, err error) {
				sc.links, sc.err = links, err
				sc.selectLink(sc.linkIndex)
			})
	}
	if len(sc.links) == 0 {
		return nil
	}
	return sc.list.syncRows(sc.links[sc.linkIndex].table)
}

func (sc *versionScreen) selectLink(index int) {
	if len(sc.links) > 0 {
		sc.linkIndex = index % len(sc.links)
		sc.list.query = etl.FactQuery{LinkColumn: sc.links[sc.linkIndex].column, TechnicalKey: sc.version.TechnicalKey}
	}
}

func (sc *versionScreen) ListActions() []action.Action {
	refresh := action.NewImmediate("r", "Read the table again", func() { sc.version = nil })
	if len(sc.links) == 0 {
		return []action.Action{refresh}
	}
	return slices.Concat([]action.Action{
		action.NewImmediate("tab", "Show the facts of the next link", func() { sc.selectLink(sc.linkIndex + 1) }).WithHint("next link").
			DisableIf(len(sc.links) == 1, "No other link refers to this dimension."),
		refresh,
	}, sc.list.listActions())
}

func (sc *versionScreen) GetNextActionHint() string {
	if len(sc.links) > 1 {
		return "Press `tab` for the next link to this dimension, or `esc` to go back."
	}
	return "Press `esc` to go back to the versions."
}

func (sc *versionScreen) View(width, height int) []string {
	t := sc.session.Theme
	switch {
	case sc.err != nil:
		return draw.RenderError(t, sc.err, width)
	case sc.executor.IsBusy():
		return nil
	case len(sc.links) == 0:
		return draw.CenterText(width, height, t.Render(theme.Muted, "No loaded fact table links to this dimension."))
	}
	link := sc.links[sc.linkIndex]
	heading := t.Render(theme.Bold, "Facts of "+sc.version.Label) +
		t.Render(theme.Muted, value.SanitizeForTerminal("  in "+link.table.GetJob().Table+", by "+link.column))
	return sc.list.render(heading, "No fact has this version.", width, height)
}
