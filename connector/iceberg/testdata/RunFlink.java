import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs a statement on a JDBC catalog, in batch or streaming mode, and prints so many rows at most. */
public class RunFlink {
  public static void main(String[] args) {
    Configuration config = new Configuration();
    config.setString("execution.runtime-mode", args[1]);
    config.setString("parallelism.default", "1");
    for (String part : new String[] {"rest.bind-address", "rest.address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host"}) {
      config.setString(part, "127.0.0.1");
    }
    TableEnvironment flink = TableEnvironment.create(config);
    flink.executeSql("CREATE CATALOG lake WITH ('type'='iceberg', 'catalog-impl'='org.apache.iceberg.jdbc.JdbcCatalog', "
        + "'uri'='" + args[4] + "', 'warehouse'='file://" + args[0] + "')");
    var rows = flink.executeSql(args[3]).collect();
    for (int left = Integer.parseInt(args[2]); left > 0 && rows.hasNext(); left--) {
      System.out.println("row " + rows.next());
    }
    System.exit(0);
  }
}
