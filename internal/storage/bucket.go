package storage

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	gcs "cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	azureblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // azblob://
	_ "gocloud.dev/blob/gcsblob"   // gs://
	_ "gocloud.dev/blob/s3blob"    // s3://
	"google.golang.org/api/googleapi"
)

// A bucket adds to the portable interface what each store has its own way of
// saying: an object's version, which is its ETag or in GCS its generation.
type bucket struct {
	*blob.Bucket
	name string
	// tuneS3 is nil for the other stores.
	tuneS3 func(*s3.Options)
}

func newBucket(name string, opened *blob.Bucket) *bucket {
	b := &bucket{Bucket: opened, name: name}
	if client := (*s3.Client)(nil); opened.As(&client) {
		connections := client.Options().HTTPClient
		if standard, ok := connections.(*awshttp.BuildableClient); ok {
			// It keeps ten, and would dial anew for most parallel reads.
			connections = standard.WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = MaxRequests })
		}
		b.tuneS3 = func(o *s3.Options) { o.HTTPClient, o.Retryer, o.Logger = connections, aws.NopRetryer{}, logging.Nop{} }
	}
	return b
}

func (b *bucket) beforeList(as func(any) bool) error {
	if options := (*[]func(*s3.Options))(nil); as(&options) {
		*options = append(*options, b.tuneS3)
	}
	return nil
}

// beforeRead makes a read conditional, unless version is empty.
func (b *bucket) beforeRead(key, version string) func(func(any) bool) error {
	return func(as func(any) bool) error {
		var (
			s3Input *s3.GetObjectInput
			handle  **gcs.ObjectHandle
			azure   *azblob.DownloadStreamOptions
		)
		if as(&s3Input) {
			s3Input.Key = &key // as in keyOf
		}
		switch etag := `"` + version + `"`; {
		case as(&handle):
			// Otherwise it unpacks an object that is stored compressed, and ignores the range.
			if *handle = (*handle).ReadCompressed(true); version != "" {
				generation, err := strconv.ParseInt(version, 10, 64)
				*handle = (*handle).If(gcs.Conditions{GenerationMatch: generation})
				return err
			}
		case version == "":
		case s3Input != nil:
			s3Input.IfMatch = &etag
		case as(&azure):
			azure.AccessConditions = &azureblob.AccessConditions{
				ModifiedAccessConditions: &azureblob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(etag))},
			}
		}
		return b.beforeList(as)
	}
}

// keyOf is the key as S3 has it. The library has escapes of its own, which other writers do not know.
func keyOf(object *blob.ListObject) string {
	if inS3 := (s3types.Object{}); object.As(&inS3) {
		return *inS3.Key
	}
	return object.Key
}

func versionOf(object *blob.ListObject) string {
	var (
		inS3    s3types.Object
		inGCS   gcs.ObjectAttrs
		inAzure container.BlobItem
	)
	switch {
	case object.As(&inS3):
		return unquoted(inS3.ETag)
	case object.As(&inGCS):
		return strconv.FormatInt(inGCS.Generation, 10)
	case object.As(&inAzure):
		return unquoted(inAzure.Properties.ETag)
	}
	return ""
}

// sentVersion is empty if the store does not say.
func sentVersion(reader *blob.Reader) string {
	var (
		fromS3    s3.GetObjectOutput
		fromGCS   *gcs.Reader
		fromAzure azureblob.DownloadStreamResponse
	)
	switch {
	case reader.As(&fromS3):
		return unquoted(fromS3.ETag)
	case reader.As(&fromGCS) && fromGCS.Attrs.Generation != 0:
		return strconv.FormatInt(fromGCS.Attrs.Generation, 10)
	case reader.As(&fromAzure):
		return unquoted(fromAzure.ETag)
	}
	return ""
}

func unquoted[T ~string](etag *T) string {
	if etag == nil {
		return ""
	}
	return strings.Trim(string(*etag), `"`)
}

// statusOf is 0 if the store gave no answer.
func statusOf(err error) int {
	if e, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return e.HTTPStatusCode()
	}
	if e, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return e.StatusCode
	}
	if e, ok := errors.AsType[*googleapi.Error](err); ok {
		return e.Code
	}
	if errors.Is(err, gcs.ErrObjectNotExist) || errors.Is(err, gcs.ErrBucketNotExist) {
		return http.StatusNotFound
	}
	return 0
}
