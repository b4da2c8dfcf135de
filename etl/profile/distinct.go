package profile

import "maps"

// distinctCounter counts distinct hashes: exactly up to maxHashCount, and above it from a uniform sample.
type distinctCounter struct {
	maxHashCount  int
	samplingLevel int // the number of trailing zero bits that a sampled hash has
	hashes        map[uint64]struct{}
}

// addHash reports whether the hash is new to the sample.
func (d *distinctCounter) addHash(hash uint64) bool {
	if hash&(1<<d.samplingLevel-1) != 0 {
		return false
	}
	if d.hashes == nil {
		d.hashes = map[uint64]struct{}{}
	}
	before := len(d.hashes)
	d.hashes[hash] = struct{}{}
	isNew := len(d.hashes) > before
	for len(d.hashes) > d.maxHashCount {
		d.downsample(d.samplingLevel + 1)
	}
	return isNew
}

func (d *distinctCounter) downsample(level int) {
	d.samplingLevel = level
	maps.DeleteFunc(d.hashes, func(hash uint64, _ struct{}) bool { return hash&(1<<level-1) != 0 })
}

func (d *distinctCounter) merge(other *distinctCounter) {
	d.downsample(max(d.samplingLevel, other.samplingLevel))
	for hash := range other.hashes {
		d.addHash(hash)
	}
}

func (d *distinctCounter) estimateCount() int { return len(d.hashes) << d.samplingLevel }
