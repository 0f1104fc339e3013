package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/oauth2"
)

// byDevice follows RFC 8628.
func (f *flow) byDevice(ctx context.Context) (_ *oauth2.Token, err error) {
	if f.issuer.DeviceEndpoint == "" {
		return nil, errors.New("the issuer has no device flow: leave out --device, open the address in any browser, and paste the one at which it ends")
	}
	if f.client, err = f.identify(ctx, ""); err != nil {
		return nil, err
	}
	// The library's call leaves out the client's secret, and panics at a reply of null.
	var device *oauth2.DeviceAuthResponse
	if err := f.client.post(ctx, f.guard, f.issuer.DeviceEndpoint, f.asking(), &device); err != nil {
		return nil, fmt.Errorf("the issuer gave no code: %w", err)
	} else if device == nil || device.UserCode == "" {
		return nil, errors.New("the issuer gave no code")
	}
	page := cmp.Or(device.VerificationURIComplete, device.VerificationURI)
	if err := f.admit(ctx, "page for the code", page); err != nil {
		return nil, err
	}
	f.Show(Prompt{URL: page, Code: fmt.Sprintf("%.64s", device.UserCode), Issuer: f.issuer.Issuer, Scopes: f.scopes})
	device.Interval = min(max(device.Interval, 0), 60) // the library panics at others
	token, err := f.config("").DeviceAccessToken(f.guard.context(ctx), device, f.bound()...)
	if errors.Is(err, context.DeadlineExceeded) && !device.Expiry.IsZero() && time.Now().After(device.Expiry) {
		return nil, errors.New("the code has expired; run this again")
	} else if err != nil {
		return nil, fmt.Errorf("the issuer gave no token: %w", explain(err, device.DeviceCode, f.client.Secret))
	}
	return token, nil
}
