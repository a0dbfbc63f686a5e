package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/opensearch-project/opensearch-go/v2/opensearchapi"

	"github.com/unwaive/unwaive/baseline/search"
	"github.com/unwaive/unwaive/harness/ledger"
)

// The most records in one answer, which has a size limit. A build holds thousands of results.
const (
	recordsPerFetch = 250
	buildsPerFetch  = 8
)

// Fetch copies into a ledger the records that it lacks, and counts them.
func (s *Store) Fetch(ctx context.Context, into *ledger.Ledger) (int, error) {
	if exists, err := s.check(ctx); !exists {
		return 0, err
	}
	// Writers send failures before passes. Listing in the other order means
	// that no pass is seen without the failures that went ahead of it.
	favourable, err := s.wanted(ctx, into, false)
	if err != nil {
		return 0, err
	}
	adverse, err := s.wanted(ctx, into, true)
	if err != nil {
		return 0, err
	}
	added := 0
	for _, chunk := range slices.Concat(adverse, favourable) {
		found, err := s.get(ctx, chunk, true)
		if err != nil {
			return added, err
		}
		for i, path := range chunk {
			file, err := ledger.ParseRecord(path, []byte(found[i].Source.Content))
			if err != nil {
				return added, fmt.Errorf("document %s of the store: %w", documentID(path), err)
			}
			if stored, err := into.AddRecord(file); err != nil {
				return added, err
			} else if stored {
				added++
			}
		}
	}
	return added, nil
}

// wanted lists the paths that the ledger lacks, in chunks to fetch, voidings first.
func (s *Store) wanted(ctx context.Context, into *ledger.Ledger, adverse bool) ([][]string, error) {
	var voidings, builds, others []string
	query := search.Query{Index: s.index, All: []search.Condition{search.Flag("adverse", adverse)}, Fields: []string{"path", "kind"}, PageSize: 10_000}
	err := s.client.Scan(ctx, query, func(hit search.Hit) error {
		var listed document
		switch err := json.Unmarshal(hit.Source, &listed); {
		case err != nil || hit.ID != documentID(listed.Path):
			return errors.Join(fmt.Errorf("document %s of the store was not written by unwaive; delete it", hit.ID), err)
		case into.HasRecord(listed.Path):
		case listed.Kind == ledger.VoidingKind:
			voidings = append(voidings, listed.Path)
		case listed.Kind == "build":
			builds = append(builds, listed.Path)
		default:
			others = append(others, listed.Path)
		}
		return nil
	})
	return slices.AppendSeq(slices.Collect(slices.Chunk(slices.Concat(voidings, others), recordsPerFetch)), slices.Chunk(builds, buildsPerFetch)), err
}

type gotten struct {
	Found  bool
	Source document `json:"_source"`
}

// get answers for each path in order.
func (s *Store) get(ctx context.Context, paths []string, withContent bool) ([]gotten, error) {
	ids := make([]string, len(paths))
	for i, path := range paths {
		ids[i] = documentID(path)
	}
	body, err := json.Marshal(map[string][]string{"ids": ids})
	if err != nil {
		return nil, err
	}
	var answer struct{ Docs []gotten }
	request := opensearchapi.MgetRequest{Index: s.index, Body: bytes.NewReader(body), Source: []string{fmt.Sprint(withContent)}}
	if err := s.client.Do(ctx, request, &answer); err != nil {
		return nil, err
	}
	if len(answer.Docs) != len(paths) || (withContent && slices.ContainsFunc(answer.Docs, func(doc gotten) bool { return !doc.Found })) {
		return nil, errors.New("the store did not return every record asked for; try again")
	}
	return answer.Docs, nil
}
