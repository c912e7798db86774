import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.HexFormat;
import java.util.concurrent.FutureTask;

/** How the driver opens and reads a result that is on several workers, each with one slot and a small spool. */
public class Endpoints {
  public static void readsEveryEndpoint(Client client) throws Exception {
    MessageDigest md5 = MessageDigest.getInstance("MD5");
    Client.expectEveryId(client.open("SELECT id FROM t"));
    try (ResultSet rows = client.open("SELECT id, text FROM t WHERE id % 10 = 0")) {
      int count = 0;
      for (; rows.next(); count++) {
        byte[] digest = md5.digest(rows.getString(1).getBytes(StandardCharsets.UTF_8));
        Client.expect(HexFormat.of().formatHex(digest), rows.getString(2));
      }
      Client.expect(Client.ROWS / 10, count);
    }
  }

  public static void workersTakeAToken(Client client) throws Exception {
    try (Connection byToken = DriverManager.getConnection(client.url + "&token=" + System.getenv("ROOST_TEST_TOKEN"))) {
      Client.expectEveryId(byToken.createStatement().executeQuery("SELECT id FROM t"));
    }
  }

  public static void workersTakeSessionCallsWithoutCookies(Client client) throws Exception {
    // It stays open, because version 18.3 would close its own channel twice and throw.
    Client.expectEveryId(client.with("catalog=roost").open("SELECT id FROM t"));
  }

  public static void failureMidStreamIsNoShortResult(Client client) {
    String sql = "SELECT CASE WHEN id % 20000 < 19999 THEN id ELSE error('late failure') END FROM t";
    Client.expectError("late failure", () -> {
      try (Client own = new Client(client.url)) { // version 19 throws the other streams' errors on closing
        return own.query(sql);
      }
    });
  }

  public static void stalledStreamsHoldNoSlotAndStayHealthy(Client client) throws Exception {
    ResultSet stalled = client.open(Client.BIG);
    client.awaitIdle();
    Client.expect(true, client.total("spool_bytes") > 0);
    Client.expectEveryId(client.open("SELECT id, file FROM t"));
    Client.expectEveryId(stalled);
  }

  public static void endpointsShareNoProducer(Client client) throws Exception {
    String sql = "SELECT a.id, repeat(b.text, 8) FROM t a JOIN t b ON a.id = (b.id + 90001) % 180000";
    Client.expect(true, client.query("EXPLAIN " + sql).contains("partitioned"));
    Client.expectEveryId(client.open(sql));
  }

  public static void schemaComesEarlyEnoughForTheTimeout(Client client) throws Exception {
    try (Statement statement = client.connection.createStatement()) {
      statement.setQueryTimeout(1);
      Client.expectError("timed out", () -> statement.executeQuery(Client.ENDLESS));
    }
    client.awaitIdle();
  }

  public static void orderHoldsWithSeveralReadingThreads(Client client) throws Exception {
    try (Client threaded = client.with("threadPoolSize=4");
        ResultSet rows = threaded.open("SELECT id FROM t ORDER BY id DESC")) {
      for (int id = Client.ROWS - 1; id >= 0; id--) {
        Client.expect(id, rows.next() ? rows.getInt(1) : null);
      }
    }
  }

  /** With the default of one thread, the driver itself would make the metadata wait. */
  public static void slowFirstBatchLeavesMetadataToASecondThread(Client client) throws Exception {
    try (Client threaded = client.with("threadPoolSize=2");
        Statement statement = threaded.connection.createStatement()) {
      statement.setQueryTimeout(3);
      FutureTask<ResultSet> slow = new FutureTask<>(() -> statement.executeQuery(Client.ENDLESS));
      new Thread(slow).start();
      Client.eventually("the query runs", () -> client.total("running_tasks") > 0);
      Client.expect("roost", Client.text(threaded.connection.getMetaData().getCatalogs()));
      Client.expect(false, slow.isDone());
      Client.expectError("timed out", slow::get);
    }
    client.awaitIdle();
  }

  public static void maxRowsAbandonsStreams(Client client) throws Exception {
    try (Statement statement = client.connection.createStatement()) {
      statement.setMaxRows(200);
      for (int i = 0; i < 3; i++) {
        Client.expect(200, Client.column(statement.executeQuery(Client.BIG + " WHERE id <> " + i), "id").size());
      }
    }
    client.awaitIdle();
    Client.eventually("the spools are empty", () -> client.total("spool_bytes") == 0);
  }
}
