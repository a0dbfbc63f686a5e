package ledger

import (
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/unwaive/unwaive/harness/record"
)

// Index keeps a summary of each case, so that only the cases whose records
// changed are read again. It is a cache: the answer is the same without it.
type Index[T any] struct {
	// Name is the file's. When it is empty, nothing is kept.
	Name string
	// Key must change with all that a summary depends on, besides the case's records.
	Key string
	// Wanted picks among the cases that are known from CI builds alone.
	Wanted func(record.Case) bool
	// Summarize is called from several goroutines. It says whether its answer
	// will hold for as long as the records stay as they are.
	Summarize func(record.History) (summary T, lasting bool)
}

// Summary is one case's.
type Summary[T any] struct {
	record.Case
	Value T
}

// Read returns a summary for each case that HistoriesWith would return, in that order.
func (x Index[T]) Read(l *Ledger) ([]Summary[T], error) {
	folders, err := l.Folders()
	if err != nil {
		return nil, err
	}
	r := &indexReader[T]{Index: x, ledger: l, old: map[string]*indexEntry{}, builds: sync.OnceValues(l.readBuilds)}
	stored := &indexFile{}
	if x.Name != "" {
		stored = l.loadIndex(x.Name, x.Key)
	}
	if err := r.begin(stored); err != nil {
		return nil, err
	}
	var own, ofCI []indexEntry
	for _, folder := range folders {
		own = append(own, indexEntry{Folder: folder})
	}
	if err := r.readAll(own); err != nil {
		return nil, err
	}
	taken := map[record.Case]bool{}
	for _, entry := range own {
		taken[twinKey(entry.Case)] = true
	}
	for _, c := range r.next.CICases {
		if !taken[twinKey(c)] && x.Wanted(c) {
			ofCI = append(ofCI, indexEntry{Folder: Folder(c), Case: c})
		}
	}
	if err := r.readAll(ofCI); err != nil {
		return nil, err
	}
	r.save()
	slices.SortFunc(r.summaries, func(a, b Summary[T]) int { return a.Compare(b.Case) })
	return r.summaries, nil
}

type indexReader[T any] struct {
	Index[T]
	ledger *Ledger
	// builds is called only when something has changed.
	builds     func() (*buildSet, error)
	sameBuilds bool
	old        map[string]*indexEntry
	next       indexFile
	changed    atomic.Bool
	summaries  []Summary[T]
}

func (r *indexReader[T]) begin(stored *indexFile) error {
	for i := range stored.Entries {
		r.old[stored.Entries[i].Folder] = &stored.Entries[i]
	}
	// A stamp is taken before the reading, so a change between the two shows next time.
	r.next = indexFile{Format: record.Format, Key: r.Key, Builds: r.ledger.stampBuilds(), CICases: stored.CICases}
	if r.sameBuilds = r.next.Builds.matches(stored.Builds); r.sameBuilds {
		return nil
	}
	builds, err := r.builds()
	if err != nil {
		return err
	}
	if r.next.CICases = builds.cases(); len(builds.damage()) > 0 {
		r.next.Builds = stamp{}
	}
	r.changed.Store(r.next.Builds != stored.Builds)
	return nil
}

func (r *indexReader[T]) readAll(entries []indexEntry) error {
	values := make([]*T, len(entries))
	err := inParallel(len(entries), func(i int) (err error) {
		entry := &entries[i]
		entry.Files = r.ledger.stampFolder(entry.Folder)
		var found bool
		if values[i], found = r.recall(entry); !found {
			values[i], err = r.read(entry)
		}
		return err
	})
	for i, entry := range entries {
		delete(r.old, entry.Folder)
		if values[i] != nil {
			r.summaries = append(r.summaries, Summary[T]{Case: entry.Case, Value: *values[i]})
		}
	}
	r.next.Entries = append(r.next.Entries, entries...)
	return err
}

// recall fills in an entry from the stored one, if that still holds.
func (r *indexReader[T]) recall(entry *indexEntry) (value *T, found bool) {
	old := r.old[entry.Folder]
	if old == nil || !entry.Files.matches(old.Files) {
		return nil, false
	}
	if !r.sameBuilds {
		if builds, err := r.builds(); err != nil || !builds.stampOf(old.Case).matches(old.Builds) {
			return nil, false
		}
	}
	if old.Own || r.Wanted(old.Case) {
		if value = new(T); json.Unmarshal(old.Summary, value) != nil {
			return nil, false
		}
	}
	*entry = *old
	return value, true
}

// read returns nil for a case that is not wanted, or has nothing to show.
func (r *indexReader[T]) read(entry *indexEntry) (*T, error) {
	history, err := r.ledger.ReadFolder(entry.Folder)
	if err != nil {
		return nil, err
	}
	builds, err := r.builds()
	if err != nil {
		return nil, err
	}
	if entry.Case.ID != "" {
		history.Case = entry.Case
	}
	entry.Case, entry.Own, entry.Builds = history.Case, history.OwnRuns(), builds.stampOf(history.Case)
	if !entry.Own && !r.Wanted(entry.Case) {
		return nil, nil
	}
	if builds.addTo(&history); history.Empty() {
		return nil, nil
	}
	// An open run's owner may die, and damage may be one reader's lack of permission.
	settled := len(history.Open)+len(history.Damage) == 0
	value, lasting := r.Summarize(history)
	if settled && lasting && r.Name != "" {
		entry.Summary, _ = json.Marshal(value) // without one, the case is just read again
		r.changed.Store(true)
	}
	return &value, nil
}

func (r *indexReader[T]) save() {
	if r.Name == "" || !r.changed.Load() || len(r.next.Entries) == 0 {
		return
	}
	// The cases that this selection left out stay valid only while the builds do.
	for _, entry := range r.old {
		if r.sameBuilds && !entry.Own {
			r.next.Entries = append(r.next.Entries, *entry)
		}
	}
	_ = r.ledger.saveIndex(r.Name, &r.next) // a read-only ledger or a full disk only costs time
}
