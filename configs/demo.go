package configs

import (
	"embed"
	"io/fs"
)

//go:embed demo
var demo embed.FS

// DemoRepository returns the demo's small repository, laid out like TensorRT-LLM's.
// A file whose name ends in .tmpl is a text/template.
func DemoRepository() (fs.FS, error) {
	return fs.Sub(demo, "demo")
}
