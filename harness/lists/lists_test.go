package lists

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/atomicfile"
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testenv/scene"
	_ "github.com/unwaive/unwaive/harness/testenv/seeded"
)

func open(t testing.TB, s *scene.Scene) *Draft {
	t.Helper()
	draft, err := Open(s.Config)
	if err != nil {
		t.Fatal(err)
	}
	return draft
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func move(d *Draft, id, platform string) (*Moved, error) {
	return d.MoveToPostMerge(d.Checkout.Resolve(id, platform).Listed[0])
}

var fleetCases = []record.Case{{ID: scene.Lone, Platform: "B200"}, {ID: scene.Wide, Platform: "GB300"}, {ID: scene.Small, Platform: "H100"}}

// unwaived moves three cases and removes a waiver, which changes five files.
func unwaived(t testing.TB, s *scene.Scene) (*Draft, []record.Origin) {
	t.Helper()
	draft := open(t, s)
	var origins []record.Origin
	for _, c := range fleetCases {
		moved, err := move(draft, c.ID, c.Platform)
		must(t, err)
		origins = append(origins, moved.Origin)
	}
	must(t, draft.EditWaivers([]int{1}, nil))
	return draft, origins
}

func TestMovingBackRestoresEveryByteHoweverFilesAreSaved(t *testing.T) {
	utf16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for name, save := range map[string]func(string) string{
		"plain":            func(text string) string { return text },
		"Windows":          func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"old Mac":          func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"UTF-16":           utf16,
		"no last line end": func(text string) string { return text + "# end" },
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New(t, scene.Fleet)
			first, _, _ := strings.Cut(s.Read(scene.Waives), "\n")
			for name, text := range s.Files() {
				s.Write(name, save(text))
			}
			before := s.Files()
			draft, origins := unwaived(t, s)
			if _, err := open(t, s).MoveBack(record.Origin{List: origins[0].List, Entry: "gone"}); !errors.Is(err, ErrNotPostMerge) {
				t.Errorf("an entry that is gone: %v", err)
			}
			must(t, draft.Write())
			draft = open(t, s)
			for _, origin := range slices.Concat(origins, origins) {
				_, err := draft.MoveBack(origin)
				must(t, err)
			}
			must(t, errors.Join(draft.EditWaivers(nil, []string{first}), draft.Write()))
			for name, text := range s.Files() {
				if text != before[name] {
					t.Errorf("%s is\n%q\nwant\n%q", name, text, before[name])
				}
			}
		})
	}
}

// Whatever the table and the order of moves, each case runs in just the stage that it
// was sent to, no shard is empty, and a counted stage has a shard for each test.
func TestMovesKeepTheTableSound(t *testing.T) {
	s := scene.New(t, "-- @/waives.txt --\n")
	rapid.Check(t, func(r *rapid.T) {
		counted, asCall := rapid.Bool().Draw(r, "counted"), rapid.Bool().Draw(r, "call")
		name := map[bool]string{true: "GB300-8_GPUs-2_Nodes-PyTorch-PerfSanity", false: "GB300-8_GPUs-PyTorch"}[counted]
		stageOf, rows, calls, list := map[string]string{}, "", "", "l0:\n"
		for i, stage := range []string{configs.PreMerge, configs.PostMerge} {
			var tests []string
			for n := range rapid.IntRange(1-i, 3).Draw(r, stage) {
				tests = append(tests, fmt.Sprintf("a.py::%s%d", stage, n))
				stageOf[tests[n]] = stage
			}
			if len(tests) == 0 {
				continue
			}
			list += scene.Block("gb300", 8, stage, tests...)
			shards, full := len(tests), name+[]string{"", "-Post-Merge"}[i]
			if !counted {
				shards = rapid.IntRange(1, shards).Draw(r, "shards")
			}
			for shard := 1; shard <= shards && (!counted || !asCall); shard++ {
				rows += fmt.Sprintf("  \"%s-%d\": [\"p\", \"l0\", %d, %d],\n", full, shard, shard, shards)
			}
			if counted && asCall {
				calls += fmt.Sprintf("m += buildStageConfigs(%q, \"p\", \"l0\", %d, 8, 2)\n", full, shards)
			}
		}
		s.Write(scene.TestDB+"l0.yml", list)
		s.Write(scene.Table, "m = [\n"+rows+"]\n"+calls)
		draft, origins := open(t, s), map[string]record.Origin{}
		for _, id := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(stageOf))), 1, 6).Draw(r, "moves") {
			var moved *Moved
			var err error
			if stageOf[id] == configs.PreMerge {
				if moved, err = move(draft, id, "GB300"); err == nil {
					origins[id], stageOf[id] = moved.Origin, configs.PostMerge
				}
			} else if origin, known := origins[id]; known {
				_, err = draft.MoveBack(origin)
				stageOf[id] = configs.PreMerge
			}
			if err != nil {
				r.Fatal(err)
			}
		}
		edited := draft.Edited()
		for id, stage := range stageOf {
			if running := draft.Running(edited.Resolve(id, "GB300")); len(running) != 1 || running[0].Stage != stage || running[0].Idle != "" {
				r.Fatalf("%s runs in %v, want %s", id, running, stage)
			}
		}
		for _, family := range draft.Table.Families {
			if tests := family.Tests(edited.TestDB.Files); len(family.Shards) > tests || (counted && len(family.Shards) != tests) {
				r.Fatalf("%s has %d shards for %d tests", family.Name, len(family.Shards), tests)
			}
		}
	})
}

func TestARefusedMoveChangesNothingAndNamesTheEdit(t *testing.T) {
	for want, arrange := range map[string]func(*scene.Scene){
		"is taken": func(s *scene.Scene) {
			s.Replace(scene.Table, `"DGX_H100-CPP-1"`, `"DGX_B200-PyTorch-PerfSanity-Post-Merge-1"`)
		},
		"also named at":   func(s *scene.Scene) { s.Write("jenkins/Other.groovy", `gate("DGX_B200-PyTorch-PerfSanity-1")`) },
		"maintenance":     func(s *scene.Scene) { s.Write(s.Config.Stages.Maintenance, "DGX_B200-*\r\n") },
		"no stage in the": func(s *scene.Scene) { s.Replace(scene.Table, "l0_b200_perf_sanity", "l0_other") },
	} {
		s := scene.New(t, scene.Fleet)
		arrange(s)
		draft := open(t, s)
		_, err := move(draft, scene.Lone, "B200")
		manual, ok := errors.AsType[*ManualError](err)
		if changes, _ := draft.Changes(); !ok || !strings.Contains(manual.Reason, want) || len(manual.Edits) < 2 || len(changes) > 0 {
			t.Errorf("%s: got %#v and %d changes", want, err, len(changes))
		}
	}
}

// interrupt leaves the checkout as a kill after count files would.
func interrupt(t *testing.T, s *scene.Scene, count int) {
	t.Helper()
	draft, _ := unwaived(t, s)
	changes, err := draft.Changes()
	must(t, err)
	stored := journal{Format: record.Format}
	for i, change := range changes {
		stored.Files = append(stored.Files, journalFile{change.Path, change.before, change.after})
		if i < count {
			s.Write(change.Path, string(change.after))
		}
	}
	must(t, atomicfile.WriteJSON(filepath.Join(s.Dir, JournalFile), stored))
	s.Write(scene.TestDB+record.TempPrefix+strings.Repeat("A", 26), "half")
}

func TestAnInterruptedWriteIsFinishedOrUndone(t *testing.T) {
	s := scene.New(t, scene.Fleet)
	before := s.Files()
	draft, _ := unwaived(t, s)
	must(t, draft.Write())
	after := s.Files()
	for count := range 5 {
		s.Git("checkout", ".")
		interrupt(t, s, count)
		if must(t, open(t, s).Write()); !maps.Equal(s.Files(), before) {
			t.Errorf("after %d files, a draft with no edit leaves:\n%s", count, s.Git("status", "--short"))
		}
		interrupt(t, s, count)
		draft, _ = unwaived(t, s)
		if must(t, draft.Write()); !maps.Equal(s.Files(), after) || draft.Interrupted != (count > 0) {
			t.Errorf("after %d files, the same edit leaves:\n%s", count, s.Git("diff"))
		}
	}
}

func TestAPersonsEditIsNeverOverwritten(t *testing.T) {
	s := scene.New(t, scene.Fleet)
	draft, _ := unwaived(t, s)
	s.Replace(scene.Waives, "both racks", "all racks")
	edited := s.Files()
	if err := draft.Write(); err == nil || !maps.Equal(edited, s.Files()) {
		t.Errorf("writing over a newer file: %v", err)
	}
	interrupt(t, s, 2)
	s.Replace(scene.Table, "h100-x1", "h100-x2")
	if _, err := Open(s.Config); err == nil || !strings.Contains(err.Error(), JournalFile) {
		t.Errorf("opening a half-written checkout that was edited: %v", err)
	}
	s.Write(JournalFile, `{"format": 1, "files": [{"path": "../outside", "before": "YQ==", "after": "Yg=="}]}`)
	if _, err := Open(s.Config); err == nil || !strings.Contains(err.Error(), "outside the checkout") {
		t.Errorf("a journal that leads outside: %v", err)
	}
}

func TestTheDiffOfManyDeletionsShowsNothingElse(t *testing.T) {
	var waives strings.Builder
	var remove []int
	for line := 1; line <= 600; line++ {
		if fmt.Fprintf(&waives, "a.py::t%d SKIP\n", line); line%2 == 0 {
			remove = append(remove, line)
		}
	}
	draft := open(t, scene.New(t, "-- @/waives.txt --\n"+waives.String()))
	must(t, draft.EditWaivers(remove, nil))
	changes, err := draft.Changes()
	if must(t, err); changes[0].Added != 0 || changes[0].Removed != 300 {
		t.Errorf("+%d -%d", changes[0].Added, changes[0].Removed)
	}
}
