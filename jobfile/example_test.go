package jobfile_test

import (
	"fmt"

	"github.com/weir-ingest/weir/converter"
	"github.com/weir-ingest/weir/jobfile"
)

func Example() {
	type config struct {
		Column string `key:"converter.forget.column" required:"true" doc:"The column to forget."`
	}
	var r jobfile.Registry
	jobfile.AddConverter(&r, "forget", "Removes a column.", func(_ *jobfile.Env, c config) (converter.Converter, error) {
		return converter.Drop(c.Column), nil
	})
	keys := r.Keys()
	fmt.Println(keys[len(keys)-1].Name)
	// Output: converter.forget.column
}
