import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;

/** Runs some queries in turn, and prints each run's nanoseconds and rows. Arguments: URL ROUNDS SQL... */
public class Timing {
  public static void main(String[] args) throws Exception {
    try (Connection connection = DriverManager.getConnection(args[0], System.getenv("ROOST_USER"), System.getenv("ROOST_PASSWORD"))) {
      for (int round = 0; round < Integer.parseInt(args[1]); round++) {
        for (int i = 2; i < args.length; i++) {
          long began = System.nanoTime();
          int rows = read(connection, args[i]);
          System.out.println((System.nanoTime() - began) + " " + rows);
        }
      }
    }
  }

  static int read(Connection connection, String sql) throws Exception {
    int rows = 0;
    try (Statement statement = connection.createStatement(); ResultSet result = statement.executeQuery(sql)) {
      for (int columns = result.getMetaData().getColumnCount(); result.next(); rows++) {
        for (int j = 1; j <= columns; j++) {
          result.getObject(j);
        }
      }
    }
    return rows;
  }
}
