package cli

import (
	"github.com/weir-ingest/weir/jobfile"
	"github.com/weir-ingest/weir/state"
	"github.com/weir-ingest/weir/state/sqlstore"
	"github.com/weir-ingest/weir/storage"
	"github.com/weir-ingest/weir/storage/ftp"
	"github.com/weir-ingest/weir/storage/hdfs"
	"github.com/weir-ingest/weir/storage/s3"
	"github.com/weir-ingest/weir/storage/sftp"
)

func addPlaces(r *jobfile.Registry) {
	addPlace(r, "s3,s3a", "A bucket on Amazon S3, or on a service like it.", s3.New)
	addPlace(r, "hdfs", "A folder on the Hadoop file system.", hdfs.New)
	addPlace(r, "sftp", "A folder on an SFTP server, to read from.", sftp.New)
	addPlace(r, "ftp,ftps", "A folder on an FTP server, to read from.", ftp.New)
	jobfile.AddStore(r, "sqlite,postgres,postgresql", "State in SQLite or PostgreSQL.",
		func(_ *jobfile.Env, url string, c sqlstore.Config) (state.Store, error) { return sqlstore.New(url, c) })
}

func addPlace[C any, P storage.Reader](r *jobfile.Registry, schemes, doc string, open func(string, C) (P, error)) {
	jobfile.AddPlace(r, schemes, doc, func(_ *jobfile.Env, url string, c C) (storage.Reader, error) {
		place, err := open(url, c)
		if err != nil {
			return nil, err
		}
		return place, nil
	})
}
