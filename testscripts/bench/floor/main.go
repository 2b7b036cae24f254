// Command floor is the least that a step could cost: a program with the same
// fixed packages that makes the step's requests and durable writes, and no more.
//
// Its argument is a JSON file of stages. A stage has files to write durably,
// all at once, or a round: lists of requests, of which each is sent in order.
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
	_ "github.com/pkg/browser" // linked for its start-up cost
	"github.com/tidwall/gjson"
	"github.com/urfave/cli/v2"
	_ "github.com/zalando/go-keyring" // likewise
	"golang.org/x/sync/errgroup"
)

const recordBytes = 4 << 10

func main() {
	app := &cli.App{Action: func(c *cli.Context) error { return follow(c.Args().First()) }}
	if err := app.Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func follow(plan string) error {
	stages, err := os.ReadFile(plan)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	for _, stage := range gjson.ParseBytes(stages).Array() {
		if files := stage.Get("files"); files.IsArray() {
			err = writeAll(files.Array())
		} else {
			err = sendAll(client, stage.Get("round").Array())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sendAll(client *http.Client, round []gjson.Result) error {
	var work errgroup.Group
	for _, inOrder := range round {
		work.Go(func() error {
			for _, request := range inOrder.Array() {
				if err := send(client, request); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return work.Wait()
}

func send(client *http.Client, r gjson.Result) error {
	request, err := http.NewRequest(r.Get("method").Str, r.Get("url").Str, strings.NewReader(r.Get("body").Str))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", r.Get("authorization").Str)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode/100 != 2 || !gjson.ValidBytes(body)) {
		err = fmt.Errorf("%s: %s %s", request.URL.Path, response.Status, body)
	}
	return err
}

func writeAll(names []gjson.Result) error {
	lock := flock.New(filepath.Join(filepath.Dir(names[0].Str), "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	var others errgroup.Group
	for _, name := range names[1:] {
		others.Go(func() error { return write(name.Str) })
	}
	return errors.Join(write(names[0].Str), others.Wait())
}

func write(name string) error {
	if err := atomic.WriteFile(name, strings.NewReader(strings.Repeat("x", recordBytes))); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
