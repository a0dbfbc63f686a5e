package record

// TestStatus is how pytest reported one test.
type TestStatus string

// The statuses. An error in set-up or teardown is TestErrored.
const (
	TestPassed  TestStatus = "passed"
	TestFailed  TestStatus = "failed"
	TestErrored TestStatus = "errored"
	TestSkipped TestStatus = "skipped"
	TestXFailed TestStatus = "xfailed"
)

// Test is one test of a JUnit file, with its repeated entries folded in.
type Test struct {
	// File is the JUnit file, and Line is where the test's first entry starts.
	File      string
	Line      int
	ClassName string
	Name      string
	// Status is the worst of the test's entries, retries included.
	Status TestStatus
	// Message is the failure's or the skip's; Detail is its traceback.
	Message string
	Detail  string
	Seconds float64
	// Retried is set when the test ran more than once.
	Retried bool
}
