package nvml

import (
	"os/exec"
	"testing"
	"time"

	"github.com/unwaive/unwaive/nvml/nvmltest"
)

// BenchmarkCost shows the wall time of what the monitor adds with 8 stand-in
// GPUs, beside a bare exec. The driver's own time is not in it.
func BenchmarkCost(b *testing.B) {
	options := Options{Env: nvmltest.New(b, "gpus 8").Env()}
	b.Run("bare-exec", func(b *testing.B) {
		for b.Loop() {
			if err := exec.Command("true").Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("start-up", func(b *testing.B) {
		for b.Loop() {
			monitor := Start(options)
			if inventory := monitor.Inventory(); len(inventory.GPUs) != 8 {
				b.Fatal(inventory)
			}
			monitor.Close()
		}
	})
	monitor := start(b, options)
	monitor.Inventory()
	b.Run("begin-and-end", func(b *testing.B) {
		for b.Loop() {
			if report := monitor.Begin(time.Second).End(); len(report.Warnings) > 0 {
				b.Fatal(report.Warnings)
			}
		}
	})
	b.Run("sample", func(b *testing.B) {
		session := begin(monitor)
		defer session.End()
		for b.Loop() {
			if session.Sample()[7].MemoryUsed == nil {
				b.Fatal("no reading")
			}
		}
	})
}
