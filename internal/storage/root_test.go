package storage

import (
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/clusterpb"
)

func TestAnotherAzureAccountIsRefused(t *testing.T) {
	t.Setenv("AZURE_STORAGE_ACCOUNT", "usual")
	root, err := FindRoot("abfss://data@prod.dfs.core.windows.net/t")
	if err != nil {
		t.Fatal(err)
	}
	stores, err := New([]*clusterpb.Root{root})
	if err != nil {
		t.Fatal(err)
	}
	for location, want := range map[string]string{
		"abfss://data@prod.dfs.core.windows.net/t": "azblob://data/t", "wasbs://logs@usual.blob.core.windows.net/t": "azblob://logs/t",
		"azblob://data/a@b": "azblob://data/a@b", "file:///a@b": "/a@b",
	} {
		if got, err := stores.Clean(location); got != want || err != nil {
			t.Errorf("%s gave %q, %v", location, got, err)
		}
	}
	for location, want := range map[string]string{
		"abfss://data@dev.dfs.core.windows.net/t": `"prod", not "dev"`, "abfss://data@usual.dfs.core.windows.net/t": `"prod", not "usual"`,
		"abfss://logs@prod.dfs.core.windows.net/t": `"usual", not "prod"`,
	} {
		if got, err := stores.Clean(location); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %q, %v", location, got, err)
		}
	}
}
