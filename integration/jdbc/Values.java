import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Array;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.time.Instant;
import java.time.LocalDateTime;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** What the driver makes of each of the kernel's types. */
public class Values {
  public static void everyTypeArrivesByValue(Client client) throws Exception {
    readAll(client, false);
  }

  public static void everyTypeArrivesWithTimestampsAsText(Client client) throws Exception {
    try (Client tool = client.with("roost-timestamps=text")) {
      readAll(tool, true);
    }
  }

  /** Each worker sends each value, and a NULL of its type. */
  private static void readAll(Client client, boolean asText) throws Exception {
    List<String[]> cases = Files.readAllLines(Path.of("testdata/types.txt")).stream()
        .filter(line -> !line.startsWith("#")).map(line -> line.split(" \\| ")).toList();
    String values = cases.stream().map(c -> c[0]).collect(Collectors.joining(", "));
    int count = 0;
    try (ResultSet rows = client.open("SELECT id, v.* FROM t LEFT JOIN (SELECT " + values + ") v ON id % 2 = 0 WHERE id % 20000 < 2")) {
      for (; rows.next(); count++) {
        for (int i = 0; i < cases.size(); i++) {
          String[] c = cases.get(i);
          String want = rows.getLong(1) % 2 == 1 ? "null" : c[asText ? c.length - 1 : 2];
          Client.expect(c[0] + " is " + want, c[0] + " is " + describe(read(rows, i + 2)));
        }
      }
    }
    Client.expect(18, count);
  }

  /** A timestamp is right outside UTC only as a class of java.time. */
  private static Object read(ResultSet rows, int column) throws SQLException {
    return switch (rows.getMetaData().getColumnType(column)) {
      case Types.TIMESTAMP -> rows.getObject(column, LocalDateTime.class);
      case Types.TIMESTAMP_WITH_TIMEZONE -> rows.getObject(column, Instant.class);
      default -> rows.getObject(column);
    };
  }

  private static String describe(Object value) throws SQLException {
    if (value instanceof byte[] bytes) {
      return "byte[] " + HexFormat.of().formatHex(bytes);
    } else if (value instanceof Array array) {
      return "Array " + Arrays.toString((Object[]) array.getArray());
    }
    return value == null ? "null" : (value instanceof Map ? "Map" : value.getClass().getSimpleName()) + " " + value;
  }

  public static void resultColumnsAreDescribed(Client client) throws Exception {
    String sql = "SELECT (id / 7)::DECIMAL(12,3) AS share, text, file, TIMESTAMP '2024-02-29' FROM t WHERE id = 1";
    try (ResultSet rows = client.open(sql)) {
      for (ResultSetMetaData about : List.of(rows.getMetaData(), client.connection.prepareStatement(sql).getMetaData())) {
        Client.expect(List.of("share", "DECIMAL", 12, 3),
            List.of(about.getColumnLabel(1), about.getColumnTypeName(1), about.getPrecision(1), about.getScale(1)));
        Client.expect(List.of(10, 0, 26, 6),
            List.of(about.getPrecision(3), about.getScale(3), about.getPrecision(4), about.getScale(4)));
        Client.expect(List.of(true, false, true, true),
            List.of(about.isCaseSensitive(2), about.isCaseSensitive(3), about.isSearchable(2), about.isReadOnly(2)));
      }
    }
  }

  public static void storedTypesDoNotDependOnTheDriver(Client client) throws Exception {
    try (Client tool = client.with("roost-timestamps=text")) {
      tool.execute("CREATE TABLE kept AS SELECT TIME '01:02:03' AS a, [DATE '2024-02-29'] AS b, TIMESTAMP '2024-02-29' AS c");
      Client.expect("TIME,DATE[],TIMESTAMP", tool.query("SELECT typeof(a), typeof(b), typeof(c) FROM kept"));
      Client.expect("01:02:03", tool.query("INSERT INTO kept FROM kept RETURNING a"));
      tool.execute("DROP TABLE kept");
    }
  }
}
