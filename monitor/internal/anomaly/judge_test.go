package anomaly_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-ingest/weir/monitor/internal/anomaly"
	"github.com/weir-ingest/weir/monitor/internal/history"
	"github.com/weir-ingest/weir/runtime"
)

func took(seconds float64) history.Run {
	d := time.Duration(seconds * float64(time.Second))
	return history.Run{Receipt: runtime.Receipt{Status: runtime.Succeeded, Duration: d, Counts: runtime.Counts{Read: 1e6, Written: 1e6}, Times: runtime.Times{Extract: d}}}
}

func TestNoiseIsQuietAndAThreefoldSlowdownIsNot(t *testing.T) {
	for seed := range uint64(20) {
		random, past, alarms := rand.New(rand.NewPCG(seed, 8)), anomaly.Past{}, 0
		for i := range 200 {
			run := took(60 * math.Exp(0.2*random.NormFloat64()))
			if len(past.Judge(run, anomaly.Limits{})) > 0 {
				alarms++
			}
			if i >= 10 {
				assert.NotEmpty(t, past.Judge(took(180), anomaly.Limits{}), "seed %d, run %d", seed, i)
			}
			past.Loads = append([]history.Run{run}, past.Loads[:min(len(past.Loads), anomaly.Window-1)]...)
		}
		assert.LessOrEqual(t, alarms, 2, "seed %d", seed)
	}
}
