package s3

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"cassbridge/storage"
)

// ticket is all that another process needs to complete a multipart upload.
type ticket struct {
	UploadID string     `json:"id"`
	Token    string     `json:"token"`
	Parts    []sentPart `json:"parts"`
}

type sentPart struct {
	ETag   string `json:"etag"`
	CRC32C string `json:"crc32c"`
}

type uploads struct{ store *store }

func (u uploads) Begin(ctx context.Context, name string) (storage.Upload, error) {
	begun, err := u.store.newUpload(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := begun.begin(); err != nil {
		begun.Abort()
		return nil, err
	}
	return begun, nil
}

func (u uploads) Complete(ctx context.Context, name, text string) error {
	parsed, err := u.parseTicket(name, text)
	if err != nil {
		return err
	}
	return u.store.complete(ctx, name, parsed)
}

func (u uploads) Abort(ctx context.Context, name, text string) error {
	parsed, err := u.parseTicket(name, text)
	if err != nil {
		return err
	}
	return u.store.abort(ctx, name, parsed.UploadID)
}

func (u uploads) parseTicket(name, text string) (ticket, error) {
	var parsed ticket
	err := json.Unmarshal([]byte(text), &parsed)
	if err != nil || parsed.UploadID == "" || parsed.Token == "" {
		return ticket{}, u.store.errorOf("upload", name, errors.New("its ticket is damaged"))
	}
	return parsed, nil
}

func (u uploads) AbortAll(ctx context.Context, folder string, matches func(name string) bool) error {
	s := u.store
	pages := s3.NewListMultipartUploadsPaginator(s.client, &s3.ListMultipartUploadsInput{Bucket: &s.bucket, Prefix: prefixOf(folder)})
	for pages.HasMorePages() {
		var page *s3.ListMultipartUploadsOutput
		err := retries.Do(ctx, func() (err error) {
			page, err = pages.NextPage(ctx)
			return s.explain(ctx, "list the uploads in", folder, err)
		})
		if err != nil {
			return err
		}
		var group errgroup.Group
		group.SetLimit(concurrentDeletes)
		for _, pending := range page.Uploads {
			name := "/" + aws.ToString(pending.Key)
			if matches(name) {
				group.Go(func() error { return s.abort(ctx, name, aws.ToString(pending.UploadId)) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) complete(ctx context.Context, name string, finished ticket) error {
	parts := make([]types.CompletedPart, len(finished.Parts))
	for i, sent := range finished.Parts {
		parts[i] = types.CompletedPart{PartNumber: aws.Int32(int32(i + 1)), ETag: &sent.ETag, ChecksumCRC32C: &sent.CRC32C}
	}
	return retries.Do(ctx, func() error {
		_, err := s.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket:          &s.bucket,
			Key:             keyOf(name),
			UploadId:        &finished.UploadID,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
		err = s.explain(ctx, "complete", name, err)
		if errors.Is(err, fs.ErrNotExist) {
			return s.unlessOurs(ctx, name, finished.Token, err)
		}
		return err
	})
}

func (s *store) abort(ctx context.Context, name, uploadID string) error {
	return retries.Do(ctx, func() error { return s.abortOnce(ctx, name, uploadID) })
}

func (s *store) abortOnce(ctx context.Context, name, uploadID string) error {
	_, err := s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: keyOf(name), UploadId: &uploadID})
	return unlessMissing(s.explain(ctx, "abort", name, err))
}
