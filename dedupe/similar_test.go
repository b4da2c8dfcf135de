package dedupe

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// generateNamesWithTypos returns n rows of store names. The last tenth repeat the first tenth, each with one typo.
func generateNamesWithTypos(n int) []string {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	pick := func(words string) string {
		list := strings.Fields(words)
		return list[random.IntN(len(list))]
	}
	const syllables = "al an ber bro car da del en fer gar han is jo kel lin mar nor ol pe quin ros san ta ul ver wil ya zen ton ley son ez"
	var names []string
	for seen := map[string]bool{}; len(names) < n-n/10; {
		name := pick(syllables) + pick(syllables) + pick(syllables) + " " +
			pick("Mountain City Family Classic Coastal Valley Urban Racing Touring Discount Custom Northern Southern Harbour Village Express") + " " +
			pick("Cycles Bikes Sports Outfitters Wheels Supply Repairs Rentals Traders Company Market Garage")
		if !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	for i := 0; len(names) < n; {
		name := names[i]
		index, letter := random.IntN(len(name)-1), string(rune('a'+random.IntN(26)))
		typo := name[:index] + [...]string{
			letter + name[index:], name[index+1:], letter + name[index+1:], name[index+1:index+2] + name[index:index+1] + name[index+2:],
		}[random.IntN(4)]
		if !strings.EqualFold(typo, name) {
			names, i = append(names, typo), i+1
		}
	}
	for i, name := range names {
		names[i] = fmt.Sprint(i, ":", name)
	}
	return names
}

// measureAccuracy returns the fraction of injected pairs that are suggested, and the number of false pairs.
func measureAccuracy(g *Grouper, rows []Row) (recall float64, falsePairs int) {
	typoCount, found, sizes := len(rows)/10, 0, map[int]int{}
	for i, row := range rows {
		set, shared := g.FindSet(row.Fingerprint)
		if !shared {
			continue
		}
		falsePairs += sizes[set]
		sizes[set]++
		if i < typoCount {
			if duplicateSet, _ := g.FindSet(rows[len(rows)-typoCount+i].Fingerprint); duplicateSet == set {
				found++
			}
		}
	}
	return float64(found) / float64(typoCount), falsePairs - found
}

func TestSimilarFindsInjectedTypos(t *testing.T) {
	if recall, falsePairs := measureAccuracy(groupRows(t, Options{MatchMode: MatchSimilar}, generateNamesWithTypos(3000)...)); recall < 0.99 || falsePairs > 30 {
		t.Errorf("recall %.3f, with %d false pairs", recall, falsePairs)
	}
}

func BenchmarkSimilar(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("names=", n), func(b *testing.B) {
			names := generateNamesWithTypos(n)
			var g *Grouper
			var rows []Row
			for b.Loop() {
				g, rows = groupRows(b, Options{MatchMode: MatchSimilar}, names...)
			}
			recall, falsePairs := measureAccuracy(g, rows)
			b.ReportMetric(100*recall, "%found")
			b.ReportMetric(float64(falsePairs), "false-pairs")
		})
	}
}

func TestSimilarPairsSpacingVariants(t *testing.T) {
	for _, names := range []string{
		"山田 太郎|山田太郎", "山田\u3000太郎|山田太郎", "김 철 수|김철수", "عبد الله|عبدالله", "राम लाल|रामलाल", "สม ชาย|สมชาย",
		"I B M|IBM", "Le Van An|LeVan An|Le VanAn", "ab c|a bc", "Route 66|Route66", "太郎 山田|山田 太郎|山田太郎",
	} {
		rows := generateNamesWithTypos(100)
		firstIndex := len(rows)
		for name := range strings.SplitSeq(names, "|") {
			rows = append(rows, fmt.Sprint(len(rows), ":", name))
		}
		for _, threshold := range []float64{DefaultThreshold, 1} {
			g, added := groupRows(t, Options{MatchMode: MatchSimilar, Threshold: threshold}, rows...)
			expected, _ := g.FindSet(added[firstIndex].Fingerprint)
			for _, row := range added[firstIndex:] {
				if set, _ := g.FindSet(row.Fingerprint); set != expected {
					t.Errorf("%s: %q is not paired at threshold %v", names, row.Text, threshold)
				}
			}
		}
	}
}
