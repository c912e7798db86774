import java.sql.Date;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.Statement;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDateTime;
import java.util.Calendar;
import java.util.List;
import java.util.TimeZone;

/** Faults that users of other Flight SQL servers have reported. */
public class Reports {
  public static void plannedAndStreamedSchemasAgree(Client client) throws Exception {
    String sql = "SELECT a.id, 1, b.n FROM t a LEFT JOIN (SELECT file, count(*) AS n FROM t GROUP BY file) b ON a.id = b.file";
    Client.expectEveryId(client.open(sql));
  }

  public static void wideRowsFitTheMessageLimit(Client client) throws Exception {
    List<String> values = Client.column(client.open("SELECT repeat(text, 640) AS wide FROM t WHERE id < 2048"), "wide");
    Client.expect(2048L * 20480, values.stream().mapToLong(String::length).sum());
  }

  public static void ddlTakesEffectWithoutAFetch(Client client) throws Exception {
    try (Client other = new Client(client.url)) {
      other.execute("CREATE TABLE unfetched AS SELECT 7 AS n");
    }
    Client.expect("7", client.query("FROM unfetched"));
    client.execute("DROP TABLE unfetched");
  }

  public static void abandonedQueriesHoldNoSlots(Client client) throws Exception {
    try (ResultSet first = client.open(Client.BIG + " WHERE id <> 1");
        ResultSet second = client.open(Client.BIG + " WHERE id <> 2")) {
      Client.expectEveryId(client.open("SELECT id, id FROM t"));
    }
  }

  /** The driver sends no CloseSession unless its URL names a catalog. */
  public static void loginsWithoutCloseSessionDoNotPileUp(Client client) throws Exception {
    for (int i = Integer.parseInt(System.getenv("ROOST_TEST_LOGINS")); i > 0; i--) {
      new Client(client.url).close();
    }
    try (Client last = new Client(client.url)) {
      Client.expect("1", last.query("SELECT 1"));
    }
  }

  /** The texts come to 60 MB, which a server that kept each leaked statement would hold. */
  public static void reusedStatementLeaksNoMemory(Client client) throws Exception {
    int repeats = 2 * Integer.parseInt(System.getenv("ROOST_TEST_LOGINS"));
    String sql = "SELECT 1 -- " + "x".repeat(60_000_000 / repeats);
    try (Statement statement = client.connection.createStatement()) {
      long before = 0;
      for (int i = -repeats / 5; i < repeats; i++) {
        if (i == 0) {
          before = coordinatorBytes();
        }
        Client.expect("1", Client.text(statement.executeQuery(sql)));
      }
      long growth = coordinatorBytes() - before;
      Client.expect("flat", growth < 40_000_000 ? "flat" : growth + " bytes more");
    }
  }

  private static long coordinatorBytes() throws Exception {
    Process ps = new ProcessBuilder("ps", "-o", "rss=", "-p", System.getenv("ROOST_TEST_PID")).start();
    return 1024 * Long.parseLong(new String(ps.getInputStream().readAllBytes()).trim());
  }

  public static void timestampsRoundTripOutsideUtc(Client client) throws Exception {
    Client.expect(true, TimeZone.getDefault().getRawOffset() != 0);
    Timestamp noon = Timestamp.valueOf("2024-02-29 12:00:00.004");
    client.execute("CREATE TABLE moments (naive TIMESTAMP, zoned TIMESTAMPTZ, day DATE, clock TIME)");
    try (PreparedStatement insert = client.connection.prepareStatement("INSERT INTO moments VALUES (?, ?, ?, ?)")) {
      insert.setTimestamp(1, noon);
      insert.setTimestamp(2, noon, Calendar.getInstance(TimeZone.getTimeZone("UTC")));
      insert.setDate(3, Date.valueOf("2024-02-29"));
      insert.setTime(4, Time.valueOf("12:34:56"));
      insert.executeUpdate();
    }
    try (ResultSet rows = client.open("FROM moments")) {
      rows.next();
      Client.expect(noon.toLocalDateTime(), rows.getObject(1, LocalDateTime.class));
      Client.expect(noon.toString(), rows.getString(1));
      Client.expect(noon.toInstant(), rows.getObject(2, Instant.class));
      Client.expect(Date.valueOf("2024-02-29"), rows.getDate(3));
      Client.expect(Time.valueOf("12:34:56"), rows.getTime(4));
    }
    try (Client tool = client.with("roost-timestamps=text");
        ResultSet rows = tool.open("FROM moments")) {
      rows.next();
      Client.expect(noon, rows.getTimestamp(1));
    }
    client.execute("DROP TABLE moments");
  }
}
