package markdown

import "testing"

func TestUsersTextStaysText(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{Text("a|b <script> `c` @name #12"), "a\\|b &lt;script&gt; \\`c\\` @&#8203;name \\#&#8203;12"},
		{Text("- [ ] task\n# heading\u2028=x"), `\- \[ \] task \#&#8203; heading =x`},
		{Text("=SUM(A1)"), `\=SUM(A1)`},
		{Text("1. first"), `1\. first`},
		{Text("1.5 GiB"), "1.5 GiB"},
		{Code("a``b|"), "``` a``b| ```"},
		{Code(""), ""},
		{CodeCell("t[a|b]"), "`t[a\\|b]`"},
		{CodeCell(`a\|b`), `a\\\|b`},
		{Block("```", "x\ny"), "````\n```\nx y\n````"},
		{Link("job", "https://ci.example/job/1/"), "[job](https://ci.example/job/1/)"},
		{Link("job", "javascript:alert(1)"), "job"},
		{Link("job", "https://ci.example/a) <b>"), "job"},
		{Header("a", "b"), "| a | b |\n|---|---|"},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}
