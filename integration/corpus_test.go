//go:build drivers && corpus

package integration

import (
	"os"
	"path/filepath"
	"testing"
)

func TestParquetCorpus(t *testing.T) {
	corpus := os.Getenv("ROOST_CORPUS")
	if !filepath.IsAbs(corpus) {
		t.Fatal("set ROOST_CORPUS to the absolute path of the outside test data")
	}
	pytest(t, startCluster(t, lakeIn(t, filepath.Join(corpus, "parquet")), 2, administrator...), "python/test_corpus.py")
}
