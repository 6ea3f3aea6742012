package extractor

import "github.com/weir-ingest/weir/record"

// Structs returns a function that emits structs to out, as record.Bind binds them.
// The function's error, or this one's, is for the extractor to return.
func Structs[T any](out Output) (emit func(T) error, err error) {
	binding, err := record.Bind[T]()
	if err != nil {
		return nil, err
	}
	var arena record.Arena
	var row T
	return func(v T) error {
		arena.Reset()
		row = v
		rec, err := binding.Record(&row, &arena)
		if err != nil {
			return err
		}
		return out.Emit(rec)
	}, nil
}
