package hdfsin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"cassbridge/internal/filesystem"
)

const (
	// A row's place in the input has 24 bits for its file.
	maxFiles = 1 << 24
	// maxFolderDepth also ends a loop of links.
	maxFolderDepth = 32
	maxGlobChoices = 10_000
	wildcards      = "*?[{"
)

// isHidden follows Hadoop, which keeps markers and unfinished work under such names.
func isHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// lister gathers files in the order of the locations, and within each by name.
type lister struct {
	ctx    context.Context
	source *Source
	system filesystem.FS
	root   string
	seen   map[string]bool
	found  int
}

func (s *Source) list(ctx context.Context, locations []string) error {
	seen := map[string]bool{}
	for _, location := range locations {
		system, name, err := filesystem.Open(ctx, location)
		if err != nil {
			return err
		}
		if shared := s.systems[system.URL("/")]; shared != nil {
			_ = system.Close() // It was not used.
			system = shared
		}
		s.systems[system.URL("/")] = system
		l := &lister{ctx: ctx, source: s, system: system, root: name, seen: seen}
		if err := l.addLocation(name); err != nil {
			return err
		} else if l.found == 0 {
			return fmt.Errorf("%s holds no files to load; names that start with _ or . are skipped", location)
		}
	}
	return nil
}

// addLocation takes a name for a glob only if nothing has that very name.
func (l *lister) addLocation(name string) error {
	info, err := l.system.Follow(name)
	if err == nil {
		if !info.IsDir() {
			l.root = path.Dir(name)
		}
		return l.add(name, info, 0)
	} else if !errors.Is(err, fs.ErrNotExist) || !strings.ContainsAny(name, wildcards) {
		return err
	}
	l.root = path.Dir(name[:strings.IndexAny(name, wildcards)] + "x")
	patterns, err := expandChoices(name)
	for i := 0; i < len(patterns) && err == nil; i++ {
		err = l.glob("/", strings.Split(patterns[i], "/")[1:])
	}
	return err
}

var innermostChoice = regexp.MustCompile(`\{[^{}]*\}`)

// expandChoices turns a{b,c} into ab and ac.
func expandChoices(pattern string) ([]string, error) {
	patterns := []string{pattern}
	for i := 0; i < len(patterns); {
		at := innermostChoice.FindStringIndex(patterns[i])
		if at == nil {
			i++
			continue
		}
		choices := strings.Split(patterns[i][at[0]+1:at[1]-1], ",")
		for j, choice := range choices {
			choices[j] = patterns[i][:at[0]] + choice + patterns[i][at[1]:]
		}
		if patterns = slices.Replace(patterns, i, i+1, choices...); len(patterns) > maxGlobChoices {
			return nil, fmt.Errorf("%.200q has more than %d choices", pattern, maxGlobChoices)
		}
	}
	return patterns, nil
}

func (l *lister) glob(name string, rest []string) error {
	info, err := l.system.Follow(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case len(rest) == 0:
		return l.add(name, info, 0)
	case !info.IsDir():
		return nil
	case !strings.ContainsAny(rest[0], wildcards):
		return l.glob(path.Join(name, rest[0]), rest[1:])
	}
	entries, err := l.entries(name)
	for i := 0; i < len(entries) && err == nil; i++ {
		var matches bool
		if matches, err = path.Match(strings.ReplaceAll(rest[0], "[!", "[^"), entries[i].Name()); err != nil {
			return fmt.Errorf("%q: %w", rest[0], err)
		} else if matches || entries[i].Name() == rest[0] {
			err = l.glob(path.Join(name, entries[i].Name()), rest[1:])
		}
	}
	return err
}

func (l *lister) entries(folder string) ([]fs.FileInfo, error) {
	if l.ctx.Err() != nil {
		return nil, context.Cause(l.ctx)
	}
	entries, err := l.system.ReadDir(folder)
	entries = slices.DeleteFunc(entries, func(entry fs.FileInfo) bool { return isHidden(entry.Name()) })
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (l *lister) add(name string, info fs.FileInfo, depth int) (err error) {
	s, url := l.source, l.system.URL(name)
	if info.Mode()&fs.ModeSymlink != 0 {
		if info, err = l.system.Follow(name); err != nil {
			return err
		}
	}
	switch {
	case info.IsDir() && depth == maxFolderDepth:
		return fmt.Errorf("%s is more than %d folders deep", url, maxFolderDepth)
	case info.IsDir():
		s.folders = append(s.folders, folder{l.system, name})
		entries, err := l.entries(name)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = l.add(path.Join(name, entries[i].Name()), entries[i], depth+1)
		}
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file, and a load may read a file twice", url)
	case len(s.files) == maxFiles:
		return fmt.Errorf("a load takes at most %d files", maxFiles)
	}
	if l.found++; !l.seen[url] {
		l.seen[url], s.Bytes = true, s.Bytes+info.Size()
		s.files = append(s.files, &file{source: s, system: l.system, path: name, listed: filesystem.VersionOf(info), number: len(s.files), root: l.root})
	}
	return nil
}
