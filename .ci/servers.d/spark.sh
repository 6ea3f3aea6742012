# full
# Spark with Iceberg's runtime, to run inside a test's own JVM. SPARK_CLASSPATH has its jars.
. "$here/servers.d/maven.bash"

install() {
	maven_install org.apache.spark:spark-sql_2.12:3.5.7 \
		org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.1 org.xerial:sqlite-jdbc:3.46.1.3
}

start() { provide SPARK_CLASSPATH "$TOOLS/lib/*"; }
