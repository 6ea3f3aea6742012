package monitor_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-ingest/weir/extractor"
	"github.com/weir-ingest/weir/format"
	"github.com/weir-ingest/weir/internal/testenv"
	"github.com/weir-ingest/weir/monitor"
	"github.com/weir-ingest/weir/source"
)

func TestTheDashboardInABrowser(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Var(t, "CHROMIUM")), chromedp.NoSandbox,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()

	const markup = `<img src=x onerror="document.title='owned'">`
	m, c := start(t, t.TempDir(), monitor.Config{Interval: 20 * time.Millisecond}), controller{markup, make(chan string, 1)}
	server := httptest.NewServer(http.StripPrefix("/under", m.Handler(c)))
	defer server.Close()
	do := func(steps ...chromedp.Action[chromedp.Void]) { require.NoError(t, chromedp.Do(ctx, steps...)) }
	await := func(condition string) {
		require.Eventually(t, func() bool { holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](condition)); return holds }, time.Minute, 50*time.Millisecond, condition)
	}
	// sound waits for all pictures, and checks that each is the site's own and that no text became markup.
	sound := func() {
		await(`[...document.images].every(i => i.naturalWidth > 0) && document.title.endsWith("Weir") &&
			performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin + "/under/"))`)
	}

	do(chromedp.Navigate(server.URL+"/under/"), chromedp.Click(`button[value="trigger"]`))
	assert.Equal(t, "trigger "+markup, <-c.asked)

	release, ended := make(chan struct{}), make(chan error)
	waits := source.Func(func(_ context.Context, _ []byte, out extractor.Output) error {
		<-release
		return out.Reject(format.BadRow{Raw: []byte("<b>bold</b>" + markup)})
	})
	go func() { _, err := run(t, pace{}.job(markup).Source(waits).OnEvent(m.Observe)); ended <- err }()
	await(`document.body.innerText.includes("Running\n")`) // without a reload
	close(release)
	require.NoError(t, <-ended)
	await(`document.querySelector(".marks .succeeded") != null`)
	sound()

	do(chromedp.Click(`.marks a`))
	await(`document.body.innerText.includes("<b>bold</b>")`)
	sound()
	do(chromedp.Click(`h1 a`))
	await(`document.querySelectorAll(".charts img").length == 6`)
	sound()
	for page, text := range map[string]string{"hosts": "Page faults a second", "reports?by=job": "onerror"} {
		do(chromedp.Navigate(server.URL + "/under/" + page))
		await(`document.body.innerText.includes("` + text + `")`)
		sound()
	}
}
