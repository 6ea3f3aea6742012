package cli

import "github.com/weir-ingest/weir/jobfile"

// NewRegistry returns a registry of all the components that Weir brings.
func NewRegistry() *jobfile.Registry {
	r := new(jobfile.Registry)
	// Each function is in the file of its name.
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
	} {
		add(r)
	}
	return r
}
