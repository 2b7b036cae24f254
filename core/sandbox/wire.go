package sandbox

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

type object = map[string]any

// refusal is an error answer of the Hub.
type refusal struct {
	status  int
	code    string
	message string
	extra   object
}

func (r *refusal) Error() string {
	if r.message == "" {
		return r.code
	}
	return r.message + " (" + r.code + ")"
}

func refuse(status int, code, message string) error {
	return &refusal{status: status, code: code, message: message}
}

func invalid(message string) error { return refuse(http.StatusBadRequest, "invalid_request", message) }

func conflict(code, message string) error { return refuse(http.StatusConflict, code, message) }

func notFound() error { return refuse(http.StatusNotFound, "not_found", "") }

func unauthorized() error { return refuse(http.StatusUnauthorized, "unauthorized", "") }

// errorReply renders err. Anything but a refusal is a mistake in a request to the control API.
func errorReply(err error) (int, object) {
	r := &refusal{status: http.StatusBadRequest, code: "invalid_request", message: err.Error()}
	errors.As(err, &r)
	body := object{}
	maps.Copy(body, r.extra)
	if r.code != "" {
		body["error"] = r.code
	}
	if r.message != "" {
		body["message"] = r.message
	}
	return r.status, body
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	writeBody(w, status, "application/json; charset=utf-8", encode(value))
}

func writeBody(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has left needs no answer
}

// encode writes compact JSON without HTML escapes. The values are all our own, or were decoded from JSON.
func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("sandbox: cannot encode %T: %v", value, err))
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// canonical is a decoded object as JavaScript would write it with sorted keys. The Hub measures and compares this form.
func canonical(value object) []byte {
	out := jsontext.Value(encode(value))
	_ = out.Canonicalize() // what is nested too deeply for it stays as it is: still one spelling per value
	return out
}

// decodeStrict reads one JSON document and refuses fields that target lacks.
func decodeStrict(data []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("text after the end of the JSON document")
	}
	return nil
}

func sha256Hex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func digest(parts ...any) string { return sha256Hex(encode(parts)) }

func newSecret(prefix string) string {
	var random [32]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}

func schema(name string) string { return "bailing." + name + ".v1" }

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func stampSeconds(t time.Time) string { return stamp(t.Truncate(time.Second)) }

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// mapped never returns nil, so the result is an array in JSON.
func mapped[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
