package backends

import (
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/backend"
	"loam/internal/diag"
	"loam/internal/project/prompt"
)

const cannotMakeBucket = "Cannot create the backend"

// makeBucket makes the current backend's bucket or container, if the service says that it is missing and the user says yes.
func (s *States) makeBucket(ctx context.Context, kind string, o InitOptions) hcl.Diagnostics {
	opened, diags := s.currentBackend(ctx)
	if diags.HasErrors() {
		return diags
	}
	maker, can := opened.(backend.MakesBucket)
	if !can {
		return diag.Errorf(diag.Nowhere(), cannotMakeBucket,
			"-create-backend works with the s3, gcs and azurerm backends, and this one is %q. Leave the flag out.", kind)
	}
	isMissing := func() bool {
		_, err := opened.Workspaces(ctx) // init goes on to report any other error
		return errors.Is(err, backend.ErrNoBucket)
	}
	if !isMissing() {
		return diags
	}
	description, err := maker.DescribeBucket()
	if err != nil {
		return diag.FromErr(cannotMakeBucket, err)
	}
	answer, err := s.project.Ask(ctx, prompt.Question{
		Title: "The place for the states does not exist. Do you want to create it?",
		Detail: description + "\nIf this project has a state already, its name or the account is wrong, " +
			"and you should say no.\n" +
			"Only \"yes\" goes ahead.",
	})
	switch {
	case err != nil:
		return diag.Errorf(diag.Nowhere(), cannotMakeBucket, "That needs approval, but %s. Nothing was made.", err)
	case answer != "yes":
		return diag.Errorf(diag.Nowhere(), cannotMakeBucket, "The answer was not \"yes\", so nothing was made.")
	case !isMissing(): // someone has made it meanwhile, and S3 may take a second create for a change to it
		return diags
	}
	err = maker.MakeBucket(ctx)
	if errors.Is(err, backend.ErrNotVersioned) {
		diags = diags.Extend(diag.Warnf(diag.Nowhere(), "The states may not be versioned",
			"The place for them is made, but %s.", err))
	} else if err != nil {
		return diag.FromErr(cannotMakeBucket, err)
	}
	o.Say("Created the place for the states.")
	return diags
}
