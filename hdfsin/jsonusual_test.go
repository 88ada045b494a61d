package hdfsin

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestUsualJSONRowsReadAsAnyOthersDo(t *testing.T) {
	source, err := newSource(tableOf(t, "a text", "b text"), Options{})
	must(t, err)
	j := &jsonBlock{input: &input{file: &file{source: source}}, worker: &worker{}, batch: &Batch{}, places: map[string]int{}}
	keys := []string{`"k"`, `"a"`, `"b"`, `"_rejected"`, `"\u0061"`}
	values := []string{`0`, `-12.50`, `1e3`, `null`, `true`, `false`, `""`, `"a longer naïve text"`, `"a\"b"`, `[1, {"x": "]"}]`, `{}`}
	const characters = "\"\\{}[],:. -01e\t\x1f\xff"
	random, usual := rand.New(rand.NewPCG(1, 1)), 0
	for range 50_000 {
		var members []string
		blank := strings.Repeat(" ", random.IntN(2))
		for range random.IntN(4) {
			members = append(members, keys[random.IntN(len(keys))]+":"+blank+values[random.IntN(len(values))])
		}
		line := "{" + strings.Join(members, ","+blank) + "}"
		if at := random.IntN(2 * len(line)); at < len(line) {
			line = line[:at] + string(characters[random.IntN(len(characters))]) + line[at+random.IntN(2):]
		}
		if !j.readUsualRow([]byte(line)) {
			continue
		}
		usual++
		got := fmt.Sprintf("%q", j.row)
		if err := j.readRow([]byte(line)); err != nil {
			t.Fatalf("%q was taken, but: %v", line, err)
		}
		if want := fmt.Sprintf("%q", j.row); got != want {
			t.Fatalf("%q gave %s, want %s", line, got, want)
		}
	}
	if usual < 5000 {
		t.Errorf("only %d lines were usual", usual)
	}
}
