import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Comparator;
import java.util.logging.LogManager;

/**
 * Runs checks against the server at the URL in its first argument. The others name classes, whose
 * public methods are the checks, or one CLASS.METHOD. It prints "ok NAME" or "failed NAME" for each.
 */
public class Checks {
  public static void main(String[] args) throws Exception {
    LogManager.getLogManager().reset(); // the driver's own log would bury a failure
    boolean failed = false;
    for (String name : Arrays.copyOfRange(args, 1, args.length)) {
      String[] path = name.split("\\.");
      Method[] methods = Class.forName(path[0]).getDeclaredMethods();
      Arrays.sort(methods, Comparator.comparing(Method::getName));
      int found = 0;
      for (Method check : methods) {
        if (Modifier.isPublic(check.getModifiers()) && (path.length == 1 || path[1].equals(check.getName()))) {
          failed |= !passes(check, args[0]);
          found++;
        }
      }
      Client.expect(true, found > 0);
    }
    System.exit(failed ? 1 : 0); // the driver leaves threads behind
  }

  static boolean passes(Method check, String url) throws Exception {
    String name = check.getDeclaringClass().getName() + "." + check.getName();
    long began = System.currentTimeMillis();
    try (Client client = new Client(url)) {
      check.invoke(null, client);
    } catch (InvocationTargetException e) {
      System.out.println("failed " + name);
      e.getCause().printStackTrace(System.out);
      return false;
    }
    System.out.println("ok " + name + " (" + (System.currentTimeMillis() - began) + " ms)");
    return true;
  }
}
