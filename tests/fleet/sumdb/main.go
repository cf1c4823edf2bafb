// A second verifier for one log's folder of a bundle, on Go's checksum database packages alone.
//
//	sumdb FOLDER SITE_KEY WITNESS_KEY
package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// witness checks C2SP cosignatures, a key type that the note package leaves to its caller.
type witness struct {
	name string
	id   uint32
	key  ed25519.PublicKey
}

func (w witness) Name() string    { return w.name }
func (w witness) KeyHash() uint32 { return w.id }
func (w witness) Verify(text, stamped []byte) bool {
	header := fmt.Sprintf("cosignature/v1\ntime %d\n", binary.BigEndian.Uint64(stamped))
	return ed25519.Verify(w.key, append([]byte(header), text...), stamped[8:])
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func lines(name string) [][]byte {
	content, err := os.ReadFile(filepath.Join(os.Args[1], name))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	all := bytes.Split(must(content, err), []byte("\n"))
	return all[:len(all)-1]
}

// open returns a checkpoint's tree, and how many of the keys have signed it.
func open(signed []byte, keys note.Verifiers) (tlog.Tree, int) {
	opened := must(note.Open(signed, keys))
	body := strings.Split(opened.Text, "\n")
	return tlog.Tree{N: must(strconv.ParseInt(body[1], 10, 64)), Hash: must(tlog.ParseHash(body[2]))}, len(opened.Sigs)
}

func rootOf(records [][]byte) tlog.Hash {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, index := range indexes {
			found = append(found, stored[index])
		}
		return found, nil
	})
	for n, record := range records {
		stored = append(stored, must(tlog.StoredHashes(int64(n), record, reader))...)
	}
	return must(tlog.TreeHash(int64(len(records)), reader))
}

func main() {
	parts := strings.SplitN(os.Args[3], "+", 3)
	id, key := must(strconv.ParseUint(parts[1], 16, 32)), must(base64.StdEncoding.DecodeString(parts[2]))
	keys := note.VerifierList(must(note.NewVerifier(os.Args[2])), witness{parts[0], uint32(id), key[1:]})
	tree, signatures := open(must(os.ReadFile(filepath.Join(os.Args[1], "checkpoint"))), keys)

	records, proofs, consistent := lines("records.jsonl"), lines("proofs.jsonl"), 0
	if proofs == nil && rootOf(records) != tree.Hash {
		log.Fatal("the records give another root")
	}
	for n, line := range proofs {
		var told struct {
			Index int64
			Proof tlog.RecordProof
		}
		check(json.Unmarshal(line, &told))
		check(tlog.CheckRecord(told.Proof, tree.N, tree.Hash, told.Index, tlog.RecordHash(records[n])))
	}
	for _, line := range lines("links.jsonl") {
		var told struct {
			Checkpoint string
			Proof      tlog.TreeProof
		}
		check(json.Unmarshal(line, &told))
		if earlier, _ := open([]byte(told.Checkpoint), keys); told.Proof != nil {
			check(tlog.CheckTree(told.Proof, tree.N, tree.Hash, earlier.N, earlier.Hash))
			consistent++
		}
	}
	fmt.Println(tree.N, signatures, len(proofs), consistent)
}
