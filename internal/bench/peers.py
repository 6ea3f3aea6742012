"""The peers: python peers.py FUNCTION OUT ARGS...

Each function imports what it needs and returns the work, which alone is timed. All get their
columns declared, where Weir infers them, and none syncs its files, where Weir does.
"""

import glob
import json
import os
import sys
import time

CORES = len(os.sched_getaffinity(0))
CLICKS = dict(id="int", ts="time", user_id="int", session="text", event="text", url="text", referrer="text",
              country="text", device="text", duration_ms="int", price="float", member="bool")
COLUMNS = dict(
    clicks=CLICKS,
    narrow=dict(id="int", ts="time", value="float"),
    wide=dict(id="int", ts="time") | {f"{c}{i}": t for i in range(66) for c, t in zip("nxs", ("int", "float", "text"))},
    nested=dict(id="int", ts="time", buyer=dict(id="int", address=dict(city="text", floor="int")), tags=["text"],
                items=[dict(sku="text", qty="int", price="float")]),
)


def duckdb_type(t):
    if isinstance(t, dict):
        return "STRUCT(" + ", ".join(f'"{name}" {duckdb_type(v)}' for name, v in t.items()) + ")"
    if isinstance(t, list):
        return duckdb_type(t[0]) + "[]"
    return dict(int="BIGINT", time="TIMESTAMPTZ", text="VARCHAR", float="DOUBLE", bool="BOOLEAN")[t]


def arrow_type(t):
    import pyarrow as pa
    if isinstance(t, dict):
        return pa.struct([(name, arrow_type(v)) for name, v in t.items()])
    if isinstance(t, list):
        return pa.list_(arrow_type(t[0]))
    return dict(int=pa.int64(), time=pa.timestamp("us", "UTC"), text=pa.string(), float=pa.float64(), bool=pa.bool_())[t]


def arrow_schema(kind):
    import pyarrow as pa
    return pa.schema(arrow_type(COLUMNS[kind.split(".")[0]]))


def connect():
    import duckdb
    db = duckdb.connect(config=dict(threads=CORES, preserve_insertion_order=False, autoinstall_known_extensions=False))
    db.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def duckdb_scan(source, kind):
    columns = {name: duckdb_type(t) for name, t in COLUMNS[kind.split(".")[0]].items()}
    if kind.endswith(".csv"):
        return f"read_csv('{source}/*', header = true, auto_detect = false, columns = {columns})"
    return f"read_json('{source}/*', format = 'newline_delimited', columns = {columns})"


def duckdb_clicks(out, source):
    db = connect()
    # It reads once, and partitions by a number, which is cheaper than Weir's folder names.
    return lambda: db.sql(f"""
        CREATE TEMP TABLE t AS FROM {duckdb_scan(source, "clicks.jsonl")};
        COPY (FROM t WHERE ts IS NULL) TO '{out}/rejects.jsonl';
        COPY (SELECT *, epoch_us(ts) // 3600000000 AS hour FROM t WHERE ts IS NOT NULL)
            TO '{out}/data' (FORMAT parquet, COMPRESSION snappy, PARTITION_BY (hour))""")


def duckdb_plain(out, source, kind):
    db = connect()
    os.mkdir(f"{out}/data")
    return lambda: db.sql(f"COPY (FROM {duckdb_scan(source, kind)}) TO '{out}/data/0.parquet' (COMPRESSION snappy)")


def arrow_dataset(source, kind):
    import pyarrow as pa
    import pyarrow.dataset as ds
    import pyarrow.json as pj
    schema, names = arrow_schema(kind), sorted(glob.glob(f"{source}/*"))
    if kind.endswith(".csv"):
        return lambda: ds.dataset(source, schema=schema, format="csv")
    # A dataset of several JSON files deadlocks on two cores, so they are read one by one.
    options = pj.ParseOptions(explicit_schema=schema)
    return lambda: ds.dataset([pj.read_json(name, parse_options=options) for name in names])


def set_aside(table, out):
    """Writes the rows without a time to a file, and returns the others."""
    timed = table["ts"].is_valid()
    with open(f"{out}/rejects.jsonl", "a") as rejects:
        rejects.writelines(json.dumps(row) + "\n" for row in table.filter(table["ts"].is_null()).to_pylist())
    return table.filter(timed)


def pyarrow_clicks(out, source):
    import pyarrow.compute as pc
    import pyarrow.dataset as ds
    dataset = arrow_dataset(source, "clicks.jsonl")

    def work():
        table = set_aside(dataset().to_table(), out)
        table = table.append_column("hour", pc.divide(table["ts"].cast("int64"), 3600000000))
        ds.write_dataset(table, f"{out}/data", format="parquet", partitioning=["hour"], min_rows_per_group=1 << 17)
    return work


def pyarrow_plain(out, source, kind):
    import pyarrow.dataset as ds
    dataset = arrow_dataset(source, kind)
    return lambda: ds.write_dataset(dataset(), f"{out}/data", format="parquet", min_rows_per_group=1 << 17)


def fastavro_plain(out, source):
    import itertools
    import fastavro
    import pyarrow as pa
    import pyarrow.parquet as pq
    os.mkdir(f"{out}/data")

    def work():
        with pq.ParquetWriter(f"{out}/data/0.parquet", arrow_schema("clicks")) as writer:
            for name in glob.glob(f"{source}/*"):
                rows = fastavro.reader(open(name, "rb"))
                while batch := list(itertools.islice(rows, 1 << 16)):
                    writer.write_table(pa.Table.from_pylist(batch, writer.schema))
    return work


def dlt_pipeline(out):
    os.environ["DATA_WRITER__BUFFER_MAX_ITEMS"] = "100000"
    import dlt
    return dlt.pipeline("bench", pipelines_dir=f"{out}/work", dataset_name="data", destination=dlt.destinations.filesystem(out))


def dlt_files(out, source, kind):
    pipeline, dataset = dlt_pipeline(out), arrow_dataset(source, kind)
    return lambda: pipeline.run(dataset().to_batches(), table_name="bench", loader_file_format="parquet")


def dlt_postgres(out, url, backend):
    pipeline = dlt_pipeline(out)
    import connectorx  # noqa: F401
    import pyarrow.parquet  # noqa: F401
    from dlt.sources.sql_database import sql_table
    url = url.replace("postgres://", "postgresql://")
    options = dict(conn=url) if backend == "connectorx" else dict(tz="UTC")
    return lambda: pipeline.run(
        sql_table(url.replace("postgresql://", "postgresql+psycopg2://"), "bench", backend=backend, backend_kwargs=options,
                  chunk_size=100000, reflection_level="full_with_precision"),
        loader_file_format="parquet")


def catalog(out):
    from pyiceberg.catalog.sql import SqlCatalog
    return SqlCatalog("lake", uri=f"sqlite:///{out}/catalog.db", warehouse=f"file://{out}")


def iceberg_appender(out):
    import pyiceberg.catalog.sql  # noqa: F401
    import pyiceberg.io.pyarrow  # noqa: F401
    from pyiceberg.transforms import HourTransform

    def append(rows):
        lake = catalog(out)
        lake.create_namespace("demo")
        table = lake.create_table("demo.events", rows.schema, properties={"write.parquet.compression-codec": "snappy"})
        with table.update_spec() as spec:
            spec.add_field("ts", HourTransform())
        table.append(set_aside(rows, out))
    return append


def pyiceberg_clicks(out, source):
    append, dataset = iceberg_appender(out), arrow_dataset(source, "clicks.jsonl")
    return lambda: append(dataset().to_table())


def pyiceberg_kafka(out, brokers, topic, count):
    import io
    import confluent_kafka as kafka
    import pyarrow as pa
    import pyarrow.json as pj
    append, options = iceberg_appender(out), pj.ParseOptions(explicit_schema=arrow_schema("clicks"))

    def work():
        consumer = kafka.Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False,
                                   "fetch.queue.backoff.ms": 10, "enable.metrics.push": False})
        consumer.assign([kafka.TopicPartition(topic, p, kafka.OFFSET_BEGINNING) for p in range(4)])
        tables, left = [], int(count)
        while left:
            values = [m.value() for m in consumer.consume(min(left, 50000))]
            left -= len(values)
            tables.append(pj.read_json(io.BytesIO(b"".join(values)), parse_options=options))
        append(pa.concat_tables(tables))
    return work


def kafka_connect(out, brokers, topic, count):
    """Times itself, from the start of its tasks to the commit that completes the table. Rows without a time go there too."""
    import shutil
    import socket
    import subprocess
    import confluent_kafka.admin as admin
    from pyiceberg.transforms import HourTransform
    lake, home = catalog(out), f"{out}/data/demo/events"
    lake.create_namespace("demo")
    table = lake.create_table("demo.events", arrow_schema("clicks"), location=home, properties={"write.parquet.compression-codec": "snappy"})
    with table.update_spec() as spec:
        spec.add_field("ts", HourTransform())
    shutil.copy(table.metadata_location, f"{home}/metadata/v1.metadata.json")
    name, cluster = os.path.basename(out), admin.AdminClient({"bootstrap.servers": brokers, "enable.metrics.push": False})
    cluster.create_topics([admin.NewTopic(name, 1, 1)])[name].result()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with open(f"{out}/worker.properties", "w") as worker, open(f"{out}/sink.properties", "w") as sink:
        worker.write(f"""bootstrap.servers={brokers}
            listeners=http://127.0.0.1:{port}
            offset.storage.file.filename={out}/offsets
            plugin.discovery=only_scan
            key.converter=org.apache.kafka.connect.converters.ByteArrayConverter
            value.converter=org.apache.kafka.connect.json.JsonConverter
            value.converter.schemas.enable=false
            offset.flush.interval.ms=500
            consumer.max.poll.records=10000""")
        sink.write(f"""name={name}
            connector.class=org.apache.iceberg.connect.IcebergSinkConnector
            tasks.max={CORES}
            topics={topic}
            iceberg.tables=demo.events
            iceberg.catalog.type=hadoop
            iceberg.catalog.warehouse=file://{out}/data
            iceberg.control.topic={name}
            iceberg.control.commit.interval-ms=2000
            iceberg.control.commit.timeout-ms=5000
            iceberg.kafka.auto.offset.reset=earliest
            iceberg.kafka.bootstrap.servers={brokers}""")
    java = subprocess.Popen(["java", "-Xmx2g", "-cp", os.environ["WEIR_TEST_CONNECT"], "org.apache.kafka.connect.cli.ConnectStandalone",
                             worker.name, sink.name], stdout=open(f"{out}/log", "w"), stderr=subprocess.STDOUT)

    def when(done):
        for _ in range(4000):
            if done():
                ticks = open(f"/proc/{java.pid}/stat").read().split()[13:15]
                return time.perf_counter(), sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            if java.poll() is not None:
                break
            time.sleep(0.05)
        sys.exit(open(f"{out}/log").read()[-3000:])
    try:
        start = when(lambda: "Sink task finished initialization" in open(f"{out}/log").read())
        end = when(lambda: any(f'"total-records":"{count}"' in open(path).read() for path in glob.glob(f"{home}/metadata/v*.json")))
    finally:
        java.kill()
        java.wait()
    print(json.dumps(dict(seconds=end[0] - start[0], cpu=end[1] - start[1])))


def lake_files(out):
    """Prints how many data files the table has, and how many of them a query for one hour opens."""
    table = catalog(out).load_table("demo.events")
    hour = "ts >= '2026-01-01T05:00:00+00:00' and ts < '2026-01-01T06:00:00+00:00'"
    print(f"A query for one hour opens {len(table.scan(hour).plan_files())} of {len(table.scan().plan_files())} data files.")


def digest(out, output):
    """Prints the number of rows and of columns, and a sum over all values that ignores the order of the rows."""
    db = connect()
    if output == "iceberg":
        rows = db.from_arrow(catalog(out).load_table("demo.events").scan().to_arrow())
    else:
        rows = db.read_parquet(f"{out}/data/**/*.parquet", hive_partitioning=False)
    if output == "untidy parquet":
        rows = rows.filter("ts IS NOT NULL")

    def canonical(name, t):
        if t.id.startswith("timestamp"):
            return f'epoch_us("{name}")'
        return f'"{name}"::{"DOUBLE" if t.id == "decimal" else t}::VARCHAR'
    values = [canonical(name, t) for name, t in sorted(zip(rows.columns, rows.types), key=lambda column: column[0])]
    count, total = rows.aggregate(f"count(*), sum(hash({', '.join(values)}))").fetchall()[0]
    assert count > 0, "there are no rows"
    print(f"{count} rows of {len(values)} columns, with the sum {total}")


if job := globals()[sys.argv[1]](*sys.argv[2:]):
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    print(json.dumps(dict(seconds=time.perf_counter() - wall, cpu=time.process_time() - cpu)))
