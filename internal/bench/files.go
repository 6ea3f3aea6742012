package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

const million = 1_000_000

func (b *bench) clicks(ctx context.Context) error {
	rows := b.scaled(million)
	for _, files := range []int{1, 20} {
		in, err := b.input("clicks.jsonl", rows, files)
		if err != nil {
			return err
		}
		err = b.compare(ctx, fmt.Sprintf("The clicks job: %d events in %d file(s) to hourly Parquet, with rejects", rows, files),
			b.clicksJob("Weir", in), b.peer("DuckDB", "duckdb_clicks", in), b.peer("pyarrow", "pyarrow_clicks", in))
		if err != nil {
			return err
		}
	}
	in, err := b.input("clicks.jsonl", rows, 1)
	if err != nil {
		return err
	}
	return b.compare(ctx, "The clicks job as a Go program, which does not link Iceberg",
		self("Weir", "library", in, "plain").writing("parquet"), b.peer("DuckDB", "duckdb_clicks", in))
}

func (b *bench) cores(ctx context.Context) error {
	in, err := b.input("clicks.jsonl", b.scaled(million), 1)
	if err != nil {
		return err
	}
	for _, c := range []contender{b.clicksJob("Weir", in), b.peer("DuckDB", "duckdb_clicks", in)} {
		if err := b.compare(ctx, "The speed-up of "+c.name+" on one large file", c.oneCore(), c); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) moreRows(ctx context.Context) error {
	rows := b.scaled(million)
	small, err := b.input("clicks.jsonl", rows, 1)
	if err != nil {
		return err
	}
	large, err := b.input("clicks.jsonl", 10*rows, 1)
	if err != nil {
		return err
	}
	defer os.RemoveAll(large)
	return b.compare(ctx, "Ten times the rows",
		b.clicksJob(fmt.Sprintf("Weir, %d rows", 10*rows), large).on("large"), b.clicksJob(fmt.Sprintf("Weir, %d rows", rows), small))
}

// plain compares jobs that only turn files into Parquet.
func (b *bench) plain(ctx context.Context, title, kind string, rows, files int) error {
	in, err := b.input(kind, rows, files)
	if err != nil {
		return err
	}
	contenders := []contender{b.job("Weir", fromFiles+in, toParquet)}
	if filepath.Ext(kind) == ".avro" {
		contenders = append(contenders, b.peer("fastavro and pyarrow", "fastavro_plain", in).once())
	} else {
		contenders = append(contenders, b.peer("DuckDB", "duckdb_plain", in, kind), b.peer("pyarrow", "pyarrow_plain", in, kind))
	}
	if kind == "clicks.jsonl" && files == 1 {
		contenders = append(contenders, b.peer("dlt, fed by pyarrow", "dlt_files", in, kind))
	}
	return b.compare(ctx, fmt.Sprintf("%s to Parquet: %d rows in %d file(s)", title, rows, files), contenders...)
}

func (b *bench) formats(ctx context.Context) error {
	rows := b.scaled(million)
	return errors.Join(
		b.plain(ctx, "JSON Lines", "clicks.jsonl", rows, 1),
		b.plain(ctx, "CSV", "clicks.csv", rows, 1),
		b.plain(ctx, "Avro", "clicks.avro", rows, 1))
}

func (b *bench) shapes(ctx context.Context) error {
	return errors.Join(
		b.plain(ctx, "3 columns of JSON", "narrow.jsonl", b.scaled(4*million), 1),
		b.plain(ctx, "200 columns of JSON", "wide.jsonl", b.scaled(100_000), 1),
		b.plain(ctx, "Nested JSON", "nested.jsonl", b.scaled(million), 1))
}

func (b *bench) smallFiles(ctx context.Context) error {
	return b.plain(ctx, "Small files", "clicks.jsonl", b.scaled(million), b.scaled(20_000))
}

func (b *bench) idle(ctx context.Context) error {
	files := b.scaled(100_000)
	in, err := b.input("clicks.jsonl", files, files)
	if err != nil {
		return err
	}
	defer os.RemoveAll(in)
	home, err := os.MkdirTemp(b.dir, "idle")
	if err != nil {
		return err
	}
	job := b.job("", fromFiles+in, toParquet)
	again := func(ctx context.Context, _ string) (*exec.Cmd, error) { return job.command(ctx, home) }
	first, err := again(ctx, "")
	if err == nil {
		_, err = measure(first, home)
	}
	if err != nil {
		return err
	}
	return b.compare(ctx, fmt.Sprintf("Nothing new among %d files", files),
		contender{name: "Weir", command: again}, self("Listing their names, sizes and times", "list", in))
}

func listFiles(dir string) error {
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			_, err = entry.Info()
		}
		return err
	})
}
