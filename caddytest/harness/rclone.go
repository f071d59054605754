package harness

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	S3AccessKey = "test-key"
	S3SecretKey = "test-secret"
	s3Host      = "example.com"
)

// RcloneCachesFolders is a flag for a test that makes and deletes many folders, all through the server.
// Without a cache, rclone grows busier with each one.
const RcloneCachesFolders = "--dir-cache-time=5m"

// StartRcloneWebDAV returns the address of a WebDAV server over dir. The flags go to "rclone serve webdav".
func StartRcloneWebDAV(t testing.TB, dir string, flags ...string) string {
	t.Helper()
	return startRclone(t, "webdav", dir, flags...)
}

// StartRcloneS3 returns the address of an S3 server whose buckets are the folders in dir.
// It takes only requests from SignS3 and PresignS3.
func StartRcloneS3(t testing.TB, dir string, flags ...string) string {
	t.Helper()
	return startRclone(t, "s3", dir, append([]string{"--auth-key", S3AccessKey + "," + S3SecretKey}, flags...)...)
}

func startRclone(t testing.TB, protocol, dir string, flags ...string) string {
	t.Helper()
	path, address := Program(t, "rclone"), FreeAddress(t)
	// Without a cache of folders, the server sees at once what a test writes to dir.
	args := []string{"serve", protocol, dir, "--addr", address, "--config", os.DevNull, "--dir-cache-time", "0s"}
	StartServerCommand(t, address, ProgramCommand(path, []string{"HOME=" + ServerDir(t)}, append(args, flags...)...))
	return address
}

// SignS3 returns a request with a Signature Version 4 in its Authorization header.
// The path is decoded, as in "/bucket/a b+c.txt", and the query may be nil.
func SignS3(method, path string, query url.Values, body string) Request {
	s := newS3Signer()
	signed := map[string]string{"host": s3Host, "x-amz-content-sha256": sha256Hex(body), "x-amz-date": s.time}
	header := http.Header{}
	header.Set("X-Amz-Content-Sha256", sha256Hex(body))
	header.Set("X-Amz-Date", s.time)
	header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+S3AccessKey+"/"+s.scope+
		", SignedHeaders=host;x-amz-content-sha256;x-amz-date"+
		", Signature="+s.signature(method, path, query, signed, sha256Hex(body)))
	if method == http.MethodPut && body == "" {
		header.Set("Content-Length", "0")
	}
	target := strings.TrimSuffix(EscapePath(path)+"?"+s3Query(query), "?")
	return Request{Method: method, Target: target, Host: s3Host, Header: header, Body: body}
}

// PresignS3 returns a target that carries its own signature, for an hour. Its arguments are those of SignS3.
func PresignS3(method, path string, query url.Values) string {
	s := newS3Signer()
	all := url.Values{
		"X-Amz-Algorithm": {"AWS4-HMAC-SHA256"}, "X-Amz-Credential": {S3AccessKey + "/" + s.scope},
		"X-Amz-Date": {s.time}, "X-Amz-Expires": {"3600"}, "X-Amz-SignedHeaders": {"host"},
	}
	maps.Copy(all, query)
	signature := s.signature(method, path, all, map[string]string{"host": s3Host}, "UNSIGNED-PAYLOAD")
	return EscapePath(path) + "?" + s3Query(all) + "&X-Amz-Signature=" + signature
}

type s3Signer struct{ time, scope string }

func newS3Signer() s3Signer {
	now := time.Now().UTC()
	return s3Signer{time: now.Format("20060102T150405Z"), scope: now.Format("20060102") + "/us-east-1/s3/aws4_request"}
}

func (s s3Signer) signature(method, path string, query url.Values, headers map[string]string, bodyHash string) string {
	names := slices.Sorted(maps.Keys(headers))
	lines := []string{method, EscapePath(path), s3Query(query)}
	for _, name := range names {
		lines = append(lines, name+":"+headers[name])
	}
	lines = append(lines, "", strings.Join(names, ";"), bodyHash)
	toSign := strings.Join([]string{"AWS4-HMAC-SHA256", s.time, s.scope, sha256Hex(strings.Join(lines, "\n"))}, "\n")

	// Each part of the scope is hashed with the key so far, and the text to sign comes last.
	key := []byte("AWS4" + S3SecretKey)
	for _, text := range append(strings.Split(s.scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key)
}

// EscapePath escapes all but the unreserved characters and the slashes.
func EscapePath(path string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path))
}

func s3Query(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }

func sha256Hex(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
