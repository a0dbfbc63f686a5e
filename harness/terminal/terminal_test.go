package terminal

import "testing"

func TestHangingWrapsUnderTheFirstWordAndKeepsPathsWhole(t *testing.T) {
	got := Style{Width: 16}.Hanging("why  ", "one two three /a/very/long/path four")
	if want := "why  one two\n     three\n     /a/very/long/path\n     four\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPlainTextCannotMoveTheCursor(t *testing.T) {
	if got, want := Plain("a\x1b[2J\rb\nc\u202ed\xff"), "a [2J b c d?"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
