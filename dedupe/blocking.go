package dedupe

import (
	"cmp"
	"context"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

const (
	// sortedWindowSize is the number of preceding texts that each text is compared with in a sorted list.
	sortedWindowSize = 4
	// blockWindowSize is the equivalent within a block. Only adversarial input has larger blocks.
	blockWindowSize = 16
	// maxWordLength is the longest word, in bytes, that gets deletion variants.
	maxWordLength = 64
)

// visitCandidatePairs calls compare on a bounded number of pairs for each text. Blocking finds the pairs at edit distance 1;
// sorting by prefix and by suffix finds most of the others.
func visitCandidatePairs(ctx context.Context, texts []string, compare func(a, b int)) error {
	if err := visitBlockPairs(ctx, texts, compare); err != nil {
		return err
	}
	if err := visitSortedNeighbors(ctx, texts, compare); err != nil {
		return err
	}
	return visitSortedNeighbors(ctx, reverseTexts(texts), compare)
}

// reverseTexts returns each text with its bytes reversed, all in one allocation.
func reverseTexts(texts []string) []string {
	all := []byte(strings.Join(texts, ""))
	slices.Reverse(all)
	rest, reversed := string(all), make([]string, len(texts))
	for i, text := range texts {
		rest, reversed[i] = rest[:len(rest)-len(text)], rest[len(rest)-len(text):]
	}
	return reversed
}

func visitSortedNeighbors(ctx context.Context, texts []string, compare func(a, b int)) error {
	type entry struct {
		prefix uint64 // the first 8 bytes, which decide most comparisons without dereferencing the text
		index  int
	}
	order := make([]entry, len(texts))
	for i, text := range texts {
		var start [8]byte
		copy(start[:], text)
		order[i] = entry{binary.BigEndian.Uint64(start[:]), i}
	}
	slices.SortFunc(order, func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return strings.Compare(texts[a.index], texts[b.index])
	})
	for i, a := range order {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, b := range order[max(0, i-sortedWindowSize):i] {
			compare(a.index, b.index)
		}
	}
	return nil
}

// visitBlockPairs compares the texts that share a block. Two texts at edit distance 1 share a block key: the text, the text
// without spaces, or the text with one character deleted. Equal keys have equal lengths, so processing one length at a time
// bounds memory.
func visitBlockPairs(ctx context.Context, texts []string, compare func(a, b int)) error {
	byLetterCount, lengths := map[int][]int{}, map[int]bool{}
	for i, text := range texts {
		letterCount := utf8.RuneCountInString(text) - strings.Count(text, " ") - strings.Count(text, columnSeparator)
		byLetterCount[letterCount] = append(byLetterCount[letterCount], i)
		lengths[letterCount], lengths[letterCount-1] = true, true
	}
	b := blockIndex{indexMask: 1<<bits.Len(uint(len(texts))) - 1}
	for letterCount := range lengths {
		b.entries = b.entries[:0]
		for _, i := range byLetterCount[letterCount] {
			b.addSpacingVariants(i, texts[i])
		}
		for _, i := range byLetterCount[letterCount+1] {
			b.addDeletionVariants(i, texts[i])
		}
		if err := b.visitPairs(ctx, compare); err != nil {
			return err
		}
	}
	return nil
}

// blockIndex maps block keys to texts. An entry has the key's hash in its high bits and a text index in its low bits, so
// sorting groups each block. A text's hash is the sum of its word hashes, and so independent of word order.
type blockIndex struct {
	indexMask                uint64 // the bits of an entry that hold the index
	entries, bucketedEntries []uint64
	words                    []string
	buffer                   []byte
}

func (b *blockIndex) addEntry(text int, hash uint64) {
	b.entries = appendWithDoubledCapacity(b.entries, hash&^b.indexMask|uint64(text))
}

// hashParts returns the hash of the concatenation of parts.
func (b *blockIndex) hashParts(parts ...string) uint64 {
	b.buffer = b.buffer[:0]
	for _, part := range parts {
		b.buffer = append(b.buffer, part...)
	}
	if len(b.buffer) == 0 {
		return 0
	}
	return xxh3.Hash(b.buffer)
}

// splitWords sets words, and returns the text's hash.
func (b *blockIndex) splitWords(text string) (textHash uint64) {
	b.words = slices.AppendSeq(b.words[:0], strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || r == rune(columnSeparator[0]) }))
	for _, word := range b.words {
		textHash += b.hashParts(word)
	}
	return textHash
}

// addSpacingVariants adds text unchanged, with each single space deleted, and with all spaces deleted.
func (b *blockIndex) addSpacingVariants(i int, text string) {
	textHash := b.splitWords(text)
	b.addEntry(i, textHash)
	b.addEntry(i, b.hashParts(b.words...))
	for n := 1; n < len(b.words); n++ {
		b.addEntry(i, textHash-b.hashParts(b.words[n-1])-b.hashParts(b.words[n])+b.hashParts(b.words[n-1], b.words[n]))
	}
}

// addDeletionVariants adds text with each single letter deleted.
func (b *blockIndex) addDeletionVariants(i int, text string) {
	textHash := b.splitWords(text)
	for _, word := range b.words {
		if len(word) > maxWordLength {
			continue
		}
		rest := textHash - b.hashParts(word)
		for offset, r := range word {
			b.addEntry(i, rest+b.hashParts(word[:offset], word[offset+utf8.RuneLen(r):]))
		}
	}
}

// visitPairs partitions the entries into small buckets by their high bits, so that sorting takes linear time.
func (b *blockIndex) visitPairs(ctx context.Context, compare func(a, b int)) error {
	bucketBits := max(bits.Len(uint(len(b.entries)))-5, 0)
	shift, ends := 64-bucketBits, make([]int, 1<<bucketBits+1)
	for _, entry := range b.entries {
		ends[entry>>shift+1]++
	}
	for i := range ends[1:] {
		ends[i+1] += ends[i]
	}
	b.bucketedEntries = slices.Grow(b.bucketedEntries[:0], len(b.entries))[:len(b.entries)]
	for _, entry := range b.entries {
		b.bucketedEntries[ends[entry>>shift]] = entry
		ends[entry>>shift]++
	}
	start := 0
	for _, end := range ends {
		if err := ctx.Err(); err != nil {
			return err
		}
		bucket := b.bucketedEntries[start:end]
		slices.Sort(bucket)
		bucket, start = slices.Compact(bucket), end
		for i, entry := range bucket {
			for j := i - 1; j >= max(0, i-blockWindowSize) && bucket[j]&^b.indexMask == entry&^b.indexMask; j-- {
				compare(int(entry&b.indexMask), int(bucket[j]&b.indexMask))
			}
		}
	}
	return nil
}
