package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/storage"
)

// Ingest implements cluster.Worker. It takes no slot while the rows arrive, since their sender may be slow.
func (w *Worker) Ingest(ctx context.Context, spec *clusterpb.Task, rows cluster.Batches) (report *clusterpb.Report, err error) {
	ctx, end, err := w.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	if w.engine.Load() == nil {
		return nil, errStopping
	}
	var batches []arrow.RecordBatch
	defer func() {
		for _, batch := range batches {
			batch.Release()
		}
	}()
	err = rows(func(batch arrow.RecordBatch) error {
		batch.Retain()
		batches = append(batches, batch)
		return nil
	})
	if err != nil || batches == nil {
		return &clusterpb.Report{}, err
	}
	s := w.newScratch(spec.QueryId)
	defer w.drop(s)
	err = s.engine.kernel.Lend(ctx, batches, func(sql string) (err error) {
		own := spec.For(spec)
		own.Inputs = []*clusterpb.Input{{Expression: spec.Inputs[0].Expression + " " + sql}}
		report, err = w.runInTurn(ctx, &task{Task: own, arrived: time.Now(), scratch: s}, func() {})
		return err
	})
	return report, err
}

// A writing is one run of a task that makes files.
type writing struct {
	*engine
	*clusterpb.Write
	settings kernel.Settings
	// Files are made in folder under names that begin with draft, and get their own when they are whole.
	folder, draft string
	files         []*clusterpb.WrittenFile
}

// write reports the files that it made. It returns how many rows the query had.
func (e *engine) write(ctx context.Context, t *task, settings kernel.Settings, sql string) (rows int64, err error) {
	w := &writing{engine: e, Write: t.Write, settings: settings, folder: t.Write.Folder, draft: t.Write.Prefix + "-" + strings.ToLower(rand.Text()[:8])}
	if storage.Remote(w.folder) {
		w.folder = filepath.Join(e.tempDir, w.draft)
		defer os.RemoveAll(w.folder)
	} else if !e.reader.Stores.Writable(w.folder) {
		return 0, fmt.Errorf("%s is not in this worker's warehouse", w.folder)
	}
	if err := storage.MakeFolder(w.folder); err != nil {
		return 0, err
	}
	names := make([]string, w.Columns)
	for i := range names {
		names[i] = connector.StoredName(i)
	}
	from := "(" + sql + ") AS written(" + strings.Join(names, ", ") + ")"
	if w.Deletes {
		kept := t.scratch.table(w.draft)
		if rows, err = w.count(ctx, "CREATE TABLE "+kept+" AS FROM "+from); err == nil {
			err = w.writeDeletes(ctx, kept, t.scratch.table(w.draft+" addresses"), names[len(names)-2], names[len(names)-1])
		}
		from = kept
	}
	if err == nil && w.Values != "" {
		rows, err = w.copy(ctx, "SELECT "+w.Values+" FROM "+from, w.FieldIds, "")
	}
	if t.report.Files = w.files; err != nil {
		w.removeDrafts()
	}
	return rows, explainWrite(err)
}

func (w *writing) count(ctx context.Context, statement string) (int64, error) {
	written, err := w.kernel.Rows(ctx, w.settings, statement)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(written[0][0], 10, 64)
}

// writeDeletes gives each data file a list of its own, so that the others' caches stay good.
func (w *writing) writeDeletes(ctx context.Context, rows, addresses, file, position string) error {
	if err := w.kernel.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS SELECT %s AS file, %s AS pos FROM %s ORDER BY ALL", addresses, file, position, rows)); err != nil {
		return err
	}
	numbers, err := w.kernel.Rows(ctx, kernel.Settings{}, "SELECT DISTINCT file FROM "+addresses)
	ids := fmt.Sprintf("{file_path: %d, pos: %d}", connector.DeletedPathID, connector.DeletedPositionID)
	ordered := *w
	ordered.settings = kernel.Settings{}
	for i := 0; i < len(numbers) && err == nil; i++ {
		number, _ := strconv.Atoi(numbers[i][0])
		target := w.Targets[number]
		_, err = ordered.copy(ctx, fmt.Sprintf("SELECT %s AS file_path, pos FROM %s WHERE file = %d ORDER BY pos", sqltext.String(target), addresses, number), ids, target)
	}
	w.files = ordered.files
	return err
}

// fileBytes is where a file is cut. A file is one split, so a table of a gigabyte must have many.
const fileBytes = 64 << 20

func (w *writing) copy(ctx context.Context, query, fieldIDs, target string) (rows int64, err error) {
	to, cut := filepath.Join(w.folder, w.draft+"-deletes.parquet"), "USE_TMP_FILE false"
	if target == "" {
		to, cut = w.folder, fmt.Sprintf("FILE_SIZE_BYTES %d, FILENAME_PATTERN %s, OVERWRITE_OR_IGNORE", fileBytes, sqltext.String(w.draft+"-part{i}"))
	}
	settings := w.settings
	settings.Patient = true
	made, err := w.kernel.Rows(ctx, settings, fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet, FIELD_IDS %s, %s, RETURN_STATS)", query, sqltext.String(to), fieldIDs, cut))
	for i := 0; i < len(made) && err == nil; i++ {
		file := &clusterpb.WrittenFile{Path: fmt.Sprintf("%s/%s-%05d.parquet", w.Folder, w.draft, len(w.files)), Target: target}
		if err = describeFile(ctx, made[i][0], file); err == nil && file.Rows == 0 {
			err = os.Remove(made[i][0])
		} else if err == nil {
			rows, w.files = rows+file.Rows, append(w.files, file)
			err = w.reader.Stores.Move(ctx, made[i][0], file.Path)
		}
	}
	return rows, err
}

func describeFile(ctx context.Context, path string, into *clusterpb.WrittenFile) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	footer, err := parquet.ReadFooter(ctx, info.Size(), func(length int64) ([]byte, error) {
		tail := make([]byte, length)
		_, err := file.ReadAt(tail, info.Size()-length)
		return tail, err
	})
	if err == nil {
		into.Size, into.Rows, into.Columns = info.Size(), footer.Rows(), footer.Metrics()
	}
	return err
}

// removeDrafts frees the disk at once. What it misses goes in a later sweep.
func (w *writing) removeDrafts() {
	entries, _ := os.ReadDir(w.folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), w.draft) {
			_ = os.Remove(filepath.Join(w.folder, entry.Name()))
		}
	}
}

func explainWrite(err error) error {
	if e, ok := errors.AsType[*kernel.Error](err); ok && e.Kind == "IO" {
		for _, cause := range []string{"No space left", "quota exceeded", "File too large"} {
			if strings.Contains(e.Message, cause) {
				return fault.Resources.Errorf("the disk is full, so the table's files cannot be written: %s", cause)
			}
		}
	}
	return err
}
