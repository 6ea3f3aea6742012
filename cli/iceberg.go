package cli

import (
	"errors"

	"github.com/weir-ingest/weir/connector/iceberg"
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/source"
)

type icebergSinkConfig struct {
	iceberg.Config
	iceberg.SinkConfig
}

type icebergSourceConfig struct {
	iceberg.Config
	iceberg.SourceConfig
}

type commitPolicyKey struct {
	Policy string `key:"job.commit.policy" enum:"full,successful,partial"`
}

func addIceberg(r *jobfile.Registry) {
	jobfile.AddSource(r, "iceberg", "Reads an Iceberg table, and then what is appended to it.",
		func(env *jobfile.Env, c icebergSourceConfig) (source.Source, error) {
			lake, err := newLake(env, c.Config)
			if err != nil {
				return nil, err
			}
			return iceberg.NewSource(lake, c.SourceConfig)
		})
	jobfile.AddSink(r, "iceberg", "Appends to, overwrites or upserts Iceberg tables, each commit as one snapshot.", newIcebergSink)
}

func newIcebergSink(env *jobfile.Env, c icebergSinkConfig) (jobfile.Sink, error) {
	lake, lakeErr := newLake(env, c.Config)
	sink, err := iceberg.NewSink(lake, c.SinkConfig)
	overwrites := c.Mode == iceberg.Overwrite || c.Mode == iceberg.OverwritePartitions
	if policy := jobfile.Read[commitPolicyKey](env).Policy; overwrites && (env.Job.Continuous || policy != "" && policy != "full") {
		err = errors.Join(err, errors.New("iceberg.write.mode: a later commit would overwrite part of the same run; it needs a batch job with the commit policy full"))
	}
	if err := errors.Join(lakeErr, err); err != nil {
		return jobfile.Sink{}, err
	}
	for _, column := range sink.Times() {
		env.NeedTime(column)
	}
	return jobfile.Sink{Writer: sink, Publisher: sink}, nil
}

func newLake(env *jobfile.Env, c iceberg.Config) (*iceberg.Lake, error) {
	place := env.Place(c.Warehouse)
	c.Warehouse = env.Locate(c.Warehouse)
	return iceberg.NewLake(place, c)
}
