package baseline

import (
	"testing"
	"time"

	"github.com/unwaive/unwaive/harness/record"
)

func TestAnOutageDoesNotEraseAnEarlierAnswer(t *testing.T) {
	lookup := func(second int64, values ...float64) record.Baseline {
		client := record.ClientBaseline{}
		for _, value := range values {
			client.Metrics = append(client.Metrics, record.MetricBaseline{Value: value})
		}
		return record.Baseline{Fetched: time.Unix(second, 0), Clients: []record.ClientBaseline{client}}
	}
	got := Current([]record.Baseline{lookup(3), lookup(2, 900), lookup(1, 1000)})
	if len(got.Clients) != 1 || len(got.Clients[0].Metrics) != 1 || got.Clients[0].Metrics[0].Value != 900 {
		t.Errorf("got %+v", got)
	}
}
