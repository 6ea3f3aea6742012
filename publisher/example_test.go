package publisher_test

import (
	"errors"
	"fmt"

	"github.com/weir-ingest/weir/publisher"
	"github.com/weir-ingest/weir/state"
)

// A publisher compares the marker in its sink with the commit before it writes.
func ExampleCommit_Check() {
	commit := publisher.Commit{Commit: state.Commit{Previous: "c1", ID: "c2"}}
	for _, marker := range []string{"c1", "c2", "c7"} {
		switch done, err := commit.Check(marker); {
		case errors.Is(err, publisher.ErrMarker):
			fmt.Println(marker, "refuse")
		case done:
			fmt.Println(marker, "published already")
		default:
			fmt.Println(marker, "publish")
		}
	}
	// Output:
	// c1 publish
	// c2 published already
	// c7 refuse
}
