package plan

import (
	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/testdb"
	"github.com/unwaive/unwaive/harness/waiver"
)

// WithLists returns the checkout as it would be with other lists, such as
// edited ones that are not written yet. db may be nil.
func (c *Checkout) WithLists(waivers *waiver.File, db *testdb.DB) *Checkout {
	other := &Checkout{
		WaivesFile: c.WaivesFile, Waivers: waivers, TestDB: db, config: c.config, perf: c.perf,
		listings: indexListings(db, c.config.Platforms), resolved: map[record.Case]Entry{},
	}
	other.indexWaivers()
	return other
}
