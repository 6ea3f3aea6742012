package s3_test

import (
	"testing"

	"github.com/weir-ingest/weir/internal/placetest"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/storage/s3"
	"github.com/weir-ingest/weir/weirtest"
)

func TestAWholeJob(t *testing.T) {
	onEachServer(t, func(t *testing.T, c s3.Config) { placetest.RunJob(t, func() storage.FS { return fresh(t, c) }) })
}

func TestAJobThatCrashes(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, c s3.Config) {
		placetest.CrashJob(t, func() storage.FS { return fresh(t, c) }, weirtest.CrashConfig{Stride: 17})
	})
}
