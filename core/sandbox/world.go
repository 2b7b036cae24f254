package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
)

type app struct {
	name   string
	routes []string
}

func (a *app) allows(route string) bool { return slices.Contains(a.routes, route) }

// world is what an administrator has configured.
type world struct {
	apps       map[string]*app
	workspaces map[string]*workspace
}

// loadWorld lays the catalogs over the demo, which they replace by default, and a tools file over both.
func loadWorld(catalogs [][]byte, tools []byte) (*world, error) {
	file, err := readToolsFile(tools)
	if err != nil {
		return nil, fmt.Errorf("tools file, %w", err)
	}
	var apps []AppSpec
	if isTrue(cmp.Or(file.Demo, new(len(catalogs) == 0))) {
		apps = demoApps()
	}
	for i, data := range catalogs {
		imported, err := readCatalog(data)
		if err != nil {
			return nil, fmt.Errorf("catalog %d, %w", i+1, err)
		}
		apps = append(apps, imported)
	}
	w := &world{apps: map[string]*app{}, workspaces: map[string]*workspace{}}
	for _, spec := range append(apps, file.Apps...) {
		w.addApp(spec)
	}
	return w, nil
}

func (w *world) addApp(spec AppSpec) {
	a := cmp.Or(w.apps[spec.ID], &app{name: spec.ID})
	w.apps[spec.ID], a.name = a, cmp.Or(spec.Name, a.name)
	for _, ws := range spec.Workspaces {
		a.routes = append(a.routes, ws.Route)
		if w.workspaces[ws.Route] == nil {
			w.workspaces[ws.Route] = newWorkspace(ws.Route)
		}
		w.workspaces[ws.Route].overlay(ws)
	}
}

func withoutByteOrderMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\xEF\xBB\xBF")) }

func readToolsFile(data []byte) (file ToolsFile, err error) {
	if data = withoutByteOrderMark(data); len(data) == 0 {
		return file, nil
	}
	if err := decodeFile(data, &file, true); err != nil {
		return file, err
	}
	for i, spec := range file.Apps {
		if m := spec.check(); m != nil {
			return file, m.under("apps", i).in(data)
		}
	}
	return file, nil
}

// readCatalog reads the client's listing of a real workspace's tools, which may gain fields.
func readCatalog(data []byte) (AppSpec, error) {
	var listing struct {
		App       string     `json:"client_app_id"`
		Workspace string     `json:"workspace"`
		Tools     []ToolSpec `json:"tools"`
	}
	data = withoutByteOrderMark(data)
	if err := decodeFile(data, &listing, false); err != nil {
		return AppSpec{}, err
	}
	if !isKey(listing.App) || !isRoute(listing.Workspace) {
		return AppSpec{}, mistakeIn("workspace", "a catalog needs its client_app_id and workspace").in(data)
	}
	seen := map[string]bool{}
	for i, t := range listing.Tools {
		listing.Tools[i].Duplicate, seen[t.Name] = seen[t.Name], true
	}
	ws := WorkspaceSpec{Route: listing.Workspace, Tools: listing.Tools}
	if m := ws.check(); m != nil {
		return AppSpec{}, m.in(data)
	}
	return AppSpec{ID: listing.App, Workspaces: []WorkspaceSpec{ws}}, nil
}

// CheckTools finds the mistakes in a tools file. Its warnings name the parts of schemas that the
// Hub drops, so that neither a model nor the check of arguments will see them.
func CheckTools(data []byte) (warnings []string, err error) {
	file, err := readToolsFile(data)
	if err != nil {
		return nil, err
	}
	for _, spec := range file.Apps {
		for _, ws := range spec.Workspaces {
			for _, t := range ws.Tools {
				if _, dropped := publishSchema(t.InputSchema); dropped != nil {
					warnings = append(warnings, fmt.Sprintf("the Hub drops these from the schema of %s: %s", t.Name, strings.Join(dropped, ", ")))
				}
			}
		}
	}
	return warnings, nil
}

// CheckCatalog finds the mistakes in a catalog.
func CheckCatalog(data []byte) error {
	_, err := readCatalog(data)
	return err
}

// FirstWorkspace names an app and a route to log in to: the first catalog's, or else the demo's.
func (o Options) FirstWorkspace() (app, route string) {
	if len(o.Catalogs) > 0 {
		if spec, err := readCatalog(o.Catalogs[0]); err == nil {
			return spec.ID, spec.Workspaces[0].Route
		}
	}
	return "shop", "orders"
}
