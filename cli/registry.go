package cli

import (
	"github.com/weir-ingest/weir/cli/internal/gobblin"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/scheduler"
)

// NewRegistry returns a registry of all the components that Weir brings.
func NewRegistry() *jobfile.Registry {
	r := new(jobfile.Registry)
	for _, add := range []func(*jobfile.Registry){
		addFiles,
		addFormats,
		addConverters,
		addPolicies,
		addExpressions,
		addPlaces,
		addKafka,
		addSQL,
		addREST,
		addIceberg,
		gobblin.Add,
		scheduler.AddKeys,
		addMonitor,
		addLaunchers,
	} {
		add(r)
	}
	return r
}
