//go:build full

package s3_test

import (
	"testing"

	"github.com/weir-ingest/weir/internal/placetest"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/weirtest"
)

func TestAJobThatCrashesAtEveryStep(t *testing.T) {
	c := seaweed(t)
	placetest.CrashJob(t, func() storage.FS { return fresh(t, c) }, weirtest.CrashConfig{})
}
