package slurm

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Directives are sbatch's long options, each as --name or --name=value.
type Directives []string

func optionName(directive string) string {
	name, _, _ := strings.Cut(directive, "=")
	return name
}

// Has reports whether the named option is among the directives.
func (d Directives) Has(name string) bool {
	return slices.ContainsFunc(d, func(directive string) bool { return optionName(directive) == name })
}

// Without returns the directives less the named options.
func (d Directives) Without(names ...string) Directives {
	return slices.DeleteFunc(slices.Clone(d), func(directive string) bool { return slices.Contains(names, optionName(directive)) })
}

// With returns the directives with more, which replace those of the same name.
func (d Directives) With(more ...string) Directives {
	for _, directive := range more {
		d = append(d.Without(optionName(directive)), directive)
	}
	return d
}

// Set is With for one option; an empty value changes nothing.
func (d Directives) Set(name, value string) Directives {
	if value == "" {
		return d
	}
	return d.With(name + "=" + value)
}

// Script is a batch job.
type Script struct {
	Directives Directives
	// Body is a bash program.
	Body string
}

// Text returns the script as sbatch reads it.
func (s Script) Text() (string, error) {
	var text strings.Builder
	text.WriteString("#!/bin/bash\n")
	for _, directive := range s.Directives {
		// sbatch's parser has no way to quote these.
		if strings.ContainsFunc(directive, unicode.IsControl) || strings.ContainsAny(directive, `"\`) {
			return "", fmt.Errorf("sbatch cannot be given %q; leave out double quotes, backslashes and line breaks", directive)
		}
		if name, value, _ := strings.Cut(directive, "="); strings.ContainsAny(value, " #'") {
			directive = name + `="` + value + `"`
		}
		text.WriteString("#SBATCH " + directive + "\n")
	}
	text.WriteString(s.Body)
	return text.String(), nil
}

// LiteralPath escapes a path for --output, where % starts a pattern.
func LiteralPath(path string) string { return strings.ReplaceAll(path, "%", "%%") }

// WholeMinutes rounds a time limit up, as Slurm does.
func WholeMinutes(limit time.Duration) time.Duration {
	return max(time.Minute, (limit + time.Minute - 1).Truncate(time.Minute))
}

// TimeLimit formats the value of --time.
func TimeLimit(limit time.Duration) string {
	minutes := int64(WholeMinutes(limit).Minutes())
	return fmt.Sprintf("%02d:%02d:00", minutes/60, minutes%60)
}

// AfterAny is the dependency that is met once the first of the jobs has ended.
func AfterAny(jobs ...JobID) string {
	return "afterany:" + joinIDs(jobs, "?afterany:")
}

// AfterAll is the dependency that is met once all of the jobs have ended.
func AfterAll(jobs ...JobID) string {
	if len(jobs) == 0 {
		return ""
	}
	return "afterany:" + joinIDs(jobs, ":")
}

// AfterOK is the dependency that is met once the job has succeeded.
func AfterOK(job JobID) string { return "afterok:" + job.String() }
