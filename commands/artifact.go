package commands

import (
	"cmp"
	"path/filepath"

	"bailinghub/core/artifact"
	"bailinghub/core/client"
	"bailinghub/core/hostid"
	"bailinghub/core/hub"
)

func artifactCommand() *command {
	return &command{
		name: "artifact", summary: "Publish an image for a business tool to use", example: "bailinghub artifact upload mug.png --get url", forModel: true,
		children: []*command{{
			name: "upload", args: "FILE", summary: "Upload a PNG, JPEG or WebP to a public, permanent URL", forModel: true,
			about:   "Anyone who has the URL can read the image, and nobody can delete it. A repeat returns the same URL.",
			example: `bailinghub artifact upload mug.png --ref "$shop_ref" --get url`,
			flags: inTurn(refFlag(), stringFlag("name", "publish it under this `NAME`; default the file's"),
				stringFlag("id", "an `ID` by which a repeat finds the upload even if the file is gone")),
			run: withTurn(runArtifactUpload),
		}},
	}
}

func runArtifactUpload(s *step, id client.TurnID) (result, error) {
	request := artifact.Request{Ref: s.flags.String("ref"), ID: s.flags.String("id"), Name: cmp.Or(s.flags.String("name"), filepath.Base(s.firstArg()))}
	if err := hostid.Check("upload id", request.ID); err != nil && s.flags.IsSet("id") {
		return result{}, err
	}
	if request.Name == "-" {
		return result{}, s.usage("an image from stdin needs --name")
	}
	image, closeImage, err := s.openBytes("the image", s.firstArg(), hub.MaxArtifactBytes)
	defer closeImage()
	request.Image, request.Unreadable = image, err
	uploaded, err := s.client.Upload(s.ctx, id, request)
	if err == nil {
		s.notice("bailinghub: this URL is public and permanent")
	}
	return shown(uploaded, func(out *screen, u *artifact.Uploaded) { out.line("%s", u.URL) }), err
}
