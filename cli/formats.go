package cli

import (
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/format/avro"
	"github.com/weir-ingest/weir/format/csv"
	"github.com/weir-ingest/weir/format/json"
	"github.com/weir-ingest/weir/format/parquet"
	"github.com/weir-ingest/weir/format/text"
	"github.com/weir-ingest/weir/format/zstd"
	"github.com/weir-ingest/weir/jobfile"
)

func addFormats(r *jobfile.Registry) {
	addDecoder[csv.Decoder](r, "csv,tsv", "Delimited text.", ".csv", ".tsv", ".psv")
	addDecoder[json.Decoder](r, "json,jsonl", "JSON Lines, an array of objects, or records under a path.", ".json", ".jsonl", ".ndjson", ".geojson")
	addDecoder[avro.Decoder](r, "avro", "Avro container files.", ".avro")
	addDecoder[parquet.Decoder](r, "parquet", "Parquet files.", ".parquet")
	addDecoder[text.Decoder](r, "text", "A record for each line.", ".txt", ".log")
	addDecoder[text.WholeFile](r, "bytes", "A record for each file.")

	addEncoder[parquet.Encoder](r, "parquet", "Parquet files.")
	addEncoder[avro.Encoder](r, "avro", "Avro container files.")
	addEncoder[json.Encoder](r, "json,jsonl", "JSON Lines, or an array of objects.")
	addEncoder[csv.Encoder](r, "csv", "Delimited text.")
	addEncoder[text.Encoder](r, "text,txt", "One column, a value a line.")

	addCompression[format.Gzip](r, "gzip,gz", "Files that end in .gz.")
	addCompression[zstd.Compression](r, "zstd,zst", "Files that end in .zst.")
}

// The formats are their own config structs.

func addDecoder[D format.Decoder](r *jobfile.Registry, name, doc string, extensions ...string) {
	jobfile.AddDecoder(r, name, doc, extensions, func(_ *jobfile.Env, d D) (format.Decoder, error) { return d, nil })
}

func addEncoder[E format.Encoder](r *jobfile.Registry, name, doc string) {
	jobfile.AddEncoder(r, name, doc, func(_ *jobfile.Env, e E) (format.Encoder, error) { return e, nil })
}

func addCompression[C format.Compression](r *jobfile.Registry, name, doc string) {
	jobfile.AddCompression(r, name, doc, func(_ *jobfile.Env, c C) (format.Compression, error) { return c, nil })
}
