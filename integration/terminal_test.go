package integration

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"
	"golang.org/x/term"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/internal/process"
)

const (
	keyUp, keyLeft, keyEnd = "\x1b[A", "\x1b[D", "\x05"
	ctrlC, ctrlD, ctrlR    = "\x03", "\x04", "\x12"
)

// A terminal runs the shell on a pseudo-terminal, and shows what a person would see.
type terminal struct {
	t        *testing.T
	keyboard *os.File
	screen   vt10x.Terminal
	command  *exec.Cmd
	wait     func() error
}

func openTerminal(t *testing.T, env []string, args ...string) *terminal {
	const rows, columns = 200, 120
	command := process.Command(t.Context(), append(env, "TERM=xterm", "INPUTRC=/dev/null"), binary, append([]string{"sql"}, args...)...)
	s := &terminal{t: t, command: command, screen: vt10x.New(vt10x.WithSize(columns, rows))}
	s.keyboard, s.wait = must(pty.StartWithSize(command, &pty.Winsize{Rows: rows, Cols: columns})), sync.OnceValue(command.Wait)
	var showing sync.WaitGroup
	showing.Go(func() {
		for output := bufio.NewReader(s.keyboard); s.screen.Parse(output) == nil; {
			continue
		}
	})
	t.Cleanup(func() {
		_ = s.wait() // the test's end has killed it
		showing.Wait()
		s.keyboard.Close()
		if t.Failed() {
			t.Logf("the screen:\n%s", s.text())
		}
	})
	return s
}

var trailingSpace = regexp.MustCompile(`(?m) +$`)

func (s *terminal) text() string {
	return strings.TrimSpace(trailingSpace.ReplaceAllString(s.screen.String(), ""))
}

// press types keys, and waits until the screen ends with a pattern.
func (s *terminal) press(keys, ending string) {
	s.t.Helper()
	must(io.WriteString(s.keyboard, keys))
	pattern := regexp.MustCompile(ending + "$")
	eventually(s.t, "the screen ends with "+ending, func() bool { return pattern.MatchString(s.text()) })
}

// enter also waits for the timing and the next prompt.
func (s *terminal) enter(keys, ending string) {
	s.t.Helper()
	s.press(keys+"\r", ending+`.*\nroost>`)
}

func (s *terminal) wantExit(code int) {
	s.t.Helper()
	defer time.AfterFunc(30*time.Second, func() { _ = s.command.Process.Kill() }).Stop()
	if _ = s.wait(); s.command.ProcessState.ExitCode() != code {
		s.t.Errorf("the shell ended with %v, want %d", s.command.ProcessState, code)
	}
}

// modes are the terminal's, such as whether it echoes.
func (s *terminal) modes() term.State { return *must(term.GetState(int(s.keyboard.Fd()))) }

func TestShellAtATerminal(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("orders.parquet", `SELECT range AS order_id, 'x' AS "Ship Mode", 2 AS quantity FROM range(3)`)
	l.write("my events.parquet", "SELECT 1 AS happened")
	l.settle()
	certificate, env := selfSigned(t)
	c := startCluster(t, l, 1, append(env, administrator...)...)
	server := []string{"--server", c.coordinator.Location, "--tls-ca", certificate}
	open := func(t *testing.T, state string) *terminal {
		s := openTerminal(t, append([]string{"ROOST_STATE=" + state}, administrator...), server...)
		s.press("", "roost>")
		return s
	}

	t.Run("edits several lines, and remembers them", func(t *testing.T) {
		state := t.TempDir()
		s := open(t, state)
		s.press("SELECT 'a;\rb' AS x, -- c;\r", "-- c;")
		s.enter("sum(quantity) AS n FROM orders;", `a;\\nb  6\n\(1 row\)\n\d\.\d+ s, cache miss`)
		s.enter("SELECT nope;", `error: (?s:.*)nope(?s:.*)`)
		s.press("not wanted", "not wanted")
		s.press(ctrlC, `not wanted.*\nroost>`)
		s.enter("ALTER USER nobody\rPassWord 'hunter2';", `error: (?s:.*)`)
		s.press(keyUp, `(?s)error.*'hunter2';`)
		s.press(ctrlC, `\nroost>`)
		s.press(ctrlD, "")
		s.wantExit(0)

		file := filepath.Join(state, "data", "history")
		if saved := string(must(os.ReadFile(file))); strings.Count(saved, "\n") != 2 || strings.Contains(saved, "hunter2") {
			t.Errorf("the history is %s", saved)
		}
		isPrivate := func() bool { return must(os.Stat(file)).Mode().Perm() == 0o600 }
		wasPrivate := isPrivate()
		check(t, os.Chmod(file, 0o644))
		if s = open(t, state); !wasPrivate || !isPrivate() {
			t.Error("others can read the history")
		}
		s.enter(keyUp+keyUp, `a;\\nb  6\n\(1 row\)\n.* cache hit`)
		s.press(ctrlR+"nope", `SELECT nope;(?s:.*)`)
	})

	t.Run("takes text as it is", func(t *testing.T) {
		s := open(t, t.TempDir())
		s.enter("SELECT hex('ab') AS h;"+strings.Repeat(keyLeft, len("b') AS h;"))+"日e\u0301", `61E697A565CC8162\n.*\n`)
		s.enter("\x1b[200~SELECT 1;\rSELECT hex('\t') AS pasted;\x1b[201~", `09\n.*\n`)
	})

	t.Run("completes", func(t *testing.T) {
		s := open(t, t.TempDir())
		s.press("sele\t", "select")
		s.press(" sum(o.qua) from ord\t", `from orders`)
		s.press(" o"+strings.Repeat(keyLeft, len(") from orders o"))+"\t", `sum\(o.quantity\) from orders o`)
		s.press(keyEnd+" where shi\t", `where "Ship Mode"`)
		s.enter(" = 'x';", ` 6\n.*\n`)
		s.press("FROM main.my\t", `main."my events"`)
		s.enter(";", `1\n.*\n`)
		s.enter("CREATE TABLE organs (n INTEGER);", "0 rows changed")
		s.press("FROM or\t", `orders +organs`)
		s.press(ctrlC, `\nroost>`)
		s.enter("CREATE SCHEMA s; CREATE TABLE s.orbits (radius INTEGER); USE s;", "rows changed")
		s.press("FROM or\t WHERE rad\t", "FROM orbits WHERE radius")
	})

	t.Run("shows progress, and cancels", func(t *testing.T) {
		observer := connectLibrary(t, c.coordinator.Location, clients.Options{User: "ada", Password: password, TLS: trusting(certificate)})
		s := open(t, t.TempDir())
		s.press(tooLong+"; SELECT 'not reached';\r", `\n\[#* +\] +\d+% +\d+\.\d s`)
		s.press(ctrlC, `reached';\s+Cancelled.\nroost>`)
		eventually(t, "the work stops", observer.isIdle)

		folder := t.TempDir()
		s.press(`\output `+folder+"/endless.csv\r", `csv\nroost>`)
		s.press("FROM range(1000000000000);\r", `[1-9][\d,]+ rows written .*`)
		s.press(ctrlC, `000\);\s+Cancelled.\nroost>`)
		eventually(t, "the work stops", observer.isIdle)
		if left := must(os.ReadDir(folder)); len(left) > 0 {
			t.Errorf("the folder holds %v", left)
		}
		s.enter("SELECT 6 * 7;", `42\n.*\n`)
	})

	t.Run("a server of its own outlives Ctrl-C", func(t *testing.T) {
		s := openTerminal(t, nil, "--state", t.TempDir(), l.dir)
		s.press("", "roost>")
		s.press(tooLong+";\r", `% .* s`)
		s.press(ctrlC, `Cancelled.\nroost>`)
		s.enter("SELECT count(*) FROM orders;", ` 3\n.*\n`)
		editing := s.modes()
		check(t, s.command.Process.Signal(syscall.SIGTERM))
		if s.wantExit(1); s.modes() == editing {
			t.Error("the terminal was left raw")
		}
	})

	t.Run("keeps data from speaking to the terminal", func(t *testing.T) {
		s := open(t, t.TempDir())
		const title = `chr(27) || ']0;taken' || chr(7)`
		for _, format := range []string{"table", "csv", "json"} {
			s.press(`\format `+format+"\r", format+`\nroost>`)
			s.enter("SELECT "+title+" AS "+format+"_column;", format+`_column;\n(?s:.*)\\(x|u00)1b\]0;taken(?s:.*)`)
		}
		s.enter("SELECT error("+title+");", `error: .*\\x1b\]0;taken`)
		s.press(`\format parquet`+"\r", `parquet\nroost>`)
		if s.enter("SELECT 1;", "cannot show Parquet"); s.screen.Title() != "" {
			t.Errorf("the window is now called %q", s.screen.Title())
		}
	})

	t.Run("asks for the password", func(t *testing.T) {
		query := append([]string{"-c", "SELECT current_user AS who"}, server...)
		for typed, ending := range map[string]string{password + "\r": `\(1 row\)`, "guess\r": "wrong user or password", ctrlC: "no password was given"} {
			s := openTerminal(t, []string{"ROOST_USER=ada"}, query...)
			s.press("", "Password for ada:")
			s.press(typed, `Password for ada:\n(?s:.*)`+ending)
			s.wantExit(map[bool]int{true: 0, false: 1}[typed == password+"\r"])
		}
		_, err := roost(t, nil, append([]string{"sql"}, query...)...)
		wantError(t, err, "set ROOST_PASSWORD or ROOST_TOKEN")
	})
}
