package heap

import (
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestThePaceFollowsWhatIsLive(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		pace(struct{}{})
	}
	settlesAt := func(least, most uint64) {
		t.Helper()
		assert.Eventually(t, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return percent[0].Value.Uint64() >= least && percent[0].Value.Uint64() <= most
		}, time.Minute, time.Millisecond)
	}
	live := make([]byte, 10*room)
	settlesAt(leastPercent, leastPercent)
	runtime.KeepAlive(live)
	settlesAt(500, 1000)
}
