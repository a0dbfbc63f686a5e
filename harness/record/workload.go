package record

import (
	"fmt"
	"path"
)

// Workload describes, in a few words, the size and the requests of a run.
func (p Plan) Workload() string {
	text := fmt.Sprintf("gpus %d, nodes %d", p.GPUs, p.Nodes)
	if len(p.Clients) > 0 {
		prompts := make([]int, len(p.Clients))
		for i, client := range p.Clients {
			prompts[i] = client.NumPrompts
		}
		text += fmt.Sprintf(", num_prompts %v", prompts)
	}
	if p.Config == "" {
		return text
	}
	return fmt.Sprintf("%s (%s)", path.Base(p.Config), text)
}
