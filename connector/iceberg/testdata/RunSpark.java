import org.apache.spark.sql.SparkSession;

/** Runs statements on the catalog "lake" in a folder, and prints their rows. */
public class RunSpark {
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().master("local[1]")
        .config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", "1").config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.extensions", "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
        .config("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog").config("spark.sql.catalog.lake.type", "jdbc")
        .config("spark.sql.catalog.lake.uri", "jdbc:sqlite:" + args[0] + "/catalog.db").config("spark.sql.catalog.lake.warehouse", "file://" + args[0])
        .getOrCreate();
    for (int i = 1; i < args.length; i++) {
      spark.sql(args[i]).collectAsList().forEach(row -> System.out.println("row " + row.mkString(" ")));
    }
    spark.stop();
  }
}
