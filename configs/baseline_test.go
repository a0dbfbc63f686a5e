package configs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func loadBaseline(t *testing.T, line string) (Baseline, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "unwaive.yaml")
	if err := os.WriteFile(path, []byte("baseline:\n  "+line+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := Load(path)
	return config.Baseline, err
}

func TestBaselineHasNoDefaultSource(t *testing.T) {
	if source := Default().Baseline.Source; source != "" {
		t.Errorf("the default source is %q", source)
	}
}

func TestBaselineFloorIsADate(t *testing.T) {
	settings, err := loadBaseline(t, "floors: {d_al: 2026-03-01}")
	if got := time.Time(settings.Floors["d_al"]); err != nil || !got.Equal(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("floor = %v, %v", got, err)
	}
}

func TestBadBaselineSettingsNameTheirLine(t *testing.T) {
	for line, want := range map[string]string{
		`index: ""`:                        "baseline.index must name",
		"lookback_days: 0":                 "lookback_days must be from 1",
		"time_zone: Mars/Olympus":          "time_zone must be a zone",
		"pre_merge_threshold: 10":          "pre_merge_threshold must be a share",
		"post_merge_threshold: .nan":       "post_merge_threshold must be a share",
		"maximize: [d_mean_ttft]":          "both hold d_mean_ttft",
		"floors: {al: 2026-03-01}":         "names al, which is in neither",
		"floors: {d_al: 01/03/2026}":       "is not a date",
		"connection: {attempts: 0}":        "connection.attempts must be from 1",
		"connection: {search_method: PUT}": "must be GET or POST",
		"connection: {password: s3cret}":   `unknown key "password"`,
	} {
		_, err := loadBaseline(t, line)
		if err == nil || !strings.Contains(err.Error(), "unwaive.yaml:2: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v, want line 2 and %q", line, err, want)
		}
	}
}
