package stages

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unwaive/unwaive/configs"
	"github.com/unwaive/unwaive/harness/testdb"
)

var defaults = configs.Default()

func tableOf(t testing.TB, groovy, maintenance string) *Table {
	t.Helper()
	file, err := Parse("stages.groovy", []byte(groovy))
	if err != nil {
		t.Fatal(err)
	}
	return NewTable(defaults, []*File{file}, maintenance)
}

const sample = `def buildStageConfigs(stageName, platform, testlist, testCount, gpus, nodes) { }
def odd = (name =~ /it's "odd/)
sh "rm -rf build/* // not a comment"
sh """
  "A10-Quoted-1": ["a10", "l0", 1, 1],
"""
configs = [
    'DGX_H100-PyTorch-1': ['h100', 'l0', 1, 2], // first
    "DGX_H100-PyTorch-2": ["h100", "l0", 2, 2],
    // "DGX_H100-Off-1": ["h100", "l0", 1, 1],
    /* "DGX_H100-Gone-1": ["h100", "l0", 1, 1],
    */
    "DGX_H100-4_GPUs-PyTorch-Ray-Post-Merge-1": ["h100", "l0", 1, 1, 4, true],
    "DGX_H100-CPP-1": ["h100", "l0", 1, 2],
    "DGX_H100-PyTorch-OnDemand-1": ["h100", "l0", 1, 1],
    "DGX_H100-DeepSeek-1": ["h100", "l0", 1, 1],
    "PY312": [image, "A10", triple, false],
]
multi += pipeline.selection.buildStageConfigs(
    "GB200-8_GPUs-2_Nodes-PyTorch-Post-Merge", // name
    "flex", "l0", 2, 8, 2
)
multi += buildStageConfigs("GB300-8_GPUs-2_Nodes-PyTorch", "flex", "l0", count + 1, 8, 2)
`

func TestReading(t *testing.T) {
	var got strings.Builder
	for _, f := range tableOf(t, sample, "# off\nDGX_H100-Deep* | until Friday\n").Families {
		fmt.Fprintln(&got, strings.TrimSpace(fmt.Sprintln(f.Name, f.Platform, f.Stage, f.GPUs, f.Nodes, len(f.Shards), f.Idle)))
	}
	want := `DGX_H100-PyTorch H100 pre_merge 1 1 2
DGX_H100-4_GPUs-PyTorch-Ray-Post-Merge H100 post_merge 4 1 1
DGX_H100-CPP H100 pre_merge 1 1 1 some of its shards are missing or commented out
DGX_H100-PyTorch-OnDemand H100 pre_merge 1 1 1 it runs only on demand
DGX_H100-DeepSeek H100 pre_merge 1 1 1 it is listed in jenkins/config/maintenance_stages.txt
GB200-8_GPUs-2_Nodes-PyTorch-Post-Merge GB200 post_merge 8 2 2
GB300-8_GPUs-2_Nodes-PyTorch GB300 pre_merge 8 2 0 its number of shards is an expression
`
	if got.String() != want {
		t.Errorf("got:\n%s", &got)
	}
}

func TestWhichStagesRunABlock(t *testing.T) {
	table := tableOf(t, sample, "")
	for condition, want := range map[string]string{
		"terms: {stage: pre_merge, backend: cpp}":                   "DGX_H100-CPP DGX_H100-DeepSeek",
		"terms: {auto_trigger: deepseek}":                           "DGX_H100-DeepSeek",
		"terms: {orchestrator: ray}":                                "DGX_H100-4_GPUs-PyTorch-Ray-Post-Merge",
		"terms: {stage: post_merge, orchestrator: mpi}":             "GB200-8_GPUs-2_Nodes-PyTorch-Post-Merge",
		"ranges: {system_gpu_count: {gte: 2, lte: 4}}":              "DGX_H100-4_GPUs-PyTorch-Ray-Post-Merge",
		"wildcards: {gpu: ['*b200*']}":                              "GB200-8_GPUs-2_Nodes-PyTorch-Post-Merge",
		"wildcards: {gpu: ['*b200*'], cpu: x86_64}":                 "",
		"terms: {stage: post_merge}, wildcards: {gpu: ['*gb300*']}": "",
	} {
		list, err := testdb.Parse("l0.yml", []byte("l0:\n- condition: {"+condition+"}\n  tests: [a]\n"))
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, family := range table.Running(list.Blocks[0]) {
			names = append(names, family.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %q, want %q", condition, got, want)
		}
	}
}

func TestEditing(t *testing.T) {
	row := func(name string, shard, shards int) string {
		return fmt.Sprintf("  \"%s-%d\": [\"p\", \"l0\", %d, %d, 4]", name, shard, shard, shards)
	}
	inMap := func(rows ...string) string { return "m = [\n" + strings.Join(rows, ",\n") + "\n]\n" }
	call := func(name string, count int) string {
		return fmt.Sprintf("m += buildStageConfigs(\n  %q,\n  \"p\", \"l0\", %d, 8, 2\n)\n", name, count)
	}
	resize := func(shards int) func(*Family) (*Table, error) {
		return func(f *Family) (*Table, error) { return f.Resized(shards) }
	}
	rename, duplicate := func(f *Family) (*Table, error) { return f.Renamed("B") }, func(f *Family) (*Table, error) { return f.Copied("B") }
	other := row("Z", 1, 1)
	for name, test := range map[string]struct {
		before string
		edit   func(*Family) (*Table, error)
		// after is the text, or a part of the refusal.
		after string
	}{
		"grow rows":         {inMap(row("A", 1, 1), other), resize(3), inMap(row("A", 1, 3), row("A", 2, 3), row("A", 3, 3), other)},
		"grow the last row": {inMap(row("A", 1, 1)), resize(2), inMap(row("A", 1, 2), row("A", 2, 2)+",")},
		"shrink rows":       {inMap(row("A", 1, 2), row("A", 2, 2), other), resize(1), inMap(row("A", 1, 1), other)},
		"remove rows":       {inMap(row("A", 1, 2), other, row("A", 2, 2)), resize(0), inMap(other + ",")},
		"rename rows":       {inMap(row("A", 1, 2), row("A", 2, 2)), rename, inMap(row("B", 1, 2), row("B", 2, 2))},
		"copy a row":        {inMap(row("A", 1, 2), row("A", 2, 2), other), duplicate, inMap(row("A", 1, 2), row("A", 2, 2), row("B", 1, 1), other)},
		"copy the last row": {inMap(row("A", 1, 1)), duplicate, inMap(row("B", 1, 1), row("A", 1, 1))},
		"resize a call":     {call("A", 9), resize(10), call("A", 10)},
		"remove a call":     {call("A", 1) + call("Z", 1), resize(0), call("Z", 1)},
		"copy a call":       {call("A", 3), duplicate, call("A", 3) + call("B", 1)},
		"a name in use":     {call("A", 1) + "skip('A-1')\n", rename, "also named at stages.groovy:5"},
		"a name taken":      {call("A", 1) + call("B", 1), duplicate, "is taken"},
		"a disabled twin":   {call("A", 1) + "// \"B-1\": []\n", duplicate, "commented out"},
		"the whole map":     {inMap(row("A", 1, 2), row("A", 2, 2)), resize(0), "all that its map holds"},
		"a shared line":     {inMap(row("A", 1, 1) + "," + other), resize(0), "lines of its own"},
		"an assignment":     {strings.Replace(call("A", 1), "+=", "=", 1), duplicate, "lines of its own"},
		"the body of an if": {"if (x)\n" + call("A", 1), resize(0), "lines of its own"},
		"a missing shard":   {inMap(row("A", 1, 3), row("A", 3, 3)), resize(1), "not written out plainly"},
		"a count in a name": {`m += buildStageConfigs("A", "p", "l0", n, 8, 2)`, resize(2), "not written out plainly"},
	} {
		for _, end := range []string{"\n", "\r\n"} {
			table, err := test.edit(tableOf(t, strings.ReplaceAll(test.before, "\n", end), "").Families[0])
			if err != nil && !strings.Contains(err.Error(), test.after) {
				t.Errorf("%s: %v", name, err)
			}
			if err == nil && string(table.Files[0].Bytes) != strings.ReplaceAll(test.after, "\n", end) {
				t.Errorf("%s: got\n%s\nwant\n%s", name, table.Files[0].Bytes, test.after)
			}
		}
	}
}

func FuzzEditsNeverPanicOrLoseAStage(f *testing.F) {
	f.Add(sample)
	f.Add(`"A-1": ["p", "l", 1, 1]`)
	f.Fuzz(func(t *testing.T, groovy string) {
		if _, err := Parse("stages.groovy", []byte(groovy)); err != nil {
			return
		}
		table := tableOf(t, groovy, groovy)
		for _, family := range table.Families[:min(3, len(table.Families))] {
			family.Definition("B", 2)
			_, _ = family.Resized(0)
			_, _ = family.Renamed("B")
			_, _ = family.Copied("B")
			if grown, err := family.Resized(len(family.Shards) + 1); err == nil && len(grown.shards(nil)) != len(table.shards(nil))+1 {
				t.Errorf("growing %s gives %q", family.Name, grown.shards(nil))
			}
		}
	})
}
