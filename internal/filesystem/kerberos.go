package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"cassbridge/internal/throttle"
)

// Kerberos says whom to log in as, where HDFS asks for it. The zero value takes the ticket cache.
type Kerberos struct{ Keytab, Principal string }

type kerberosKey struct{}

// WithKerberos is for every Open under the context that it returns.
func WithKerberos(ctx context.Context, k Kerberos) context.Context {
	return context.WithValue(ctx, kerberosKey{}, k)
}

// tickets logs in anew for each connection to a NameNode. One that is open outlasts its ticket.
type tickets struct {
	Kerberos
	config *config.Config

	mu sync.Mutex
	// cache has the ticket that lasts longest: the file's, or our renewal of it.
	cache *credentials.CCache
}

func newTickets(ctx context.Context) (t *tickets, err error) {
	t = &tickets{}
	t.Kerberos, _ = ctx.Value(kerberosKey{}).(Kerberos)
	path, _, _ := strings.Cut(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"), ":")
	t.config, err = config.Load(path)
	if _, onlyVersion4 := errors.AsType[config.UnsupportedDirective](err); err != nil && !onlyVersion4 {
		return nil, fmt.Errorf("KRB5_CONFIG: %w", err)
	} else if t.Keytab == "" && t.Principal != "" {
		return nil, errors.New("--principal goes with --keytab")
	}
	return t, nil
}

func (t *tickets) logIn() (*client.Client, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Keytab != "" {
		if err := t.readKeytab(); err != nil {
			return nil, err
		}
	} else if err := t.readCache(); err != nil {
		return nil, fmt.Errorf("HDFS requires Kerberos: %w; run kinit, or give --keytab", err)
	}
	grantingTicket(t.cache).AuthTime = time.Now() // The library gives up on a ticket in the last sixth of the time since then.
	return client.NewFromCCache(t.cache, t.config, client.DisablePAFXFAST(true))
}

// readKeytab needs mu. It gets a ticket unless the last has a while to go. A client with the keytab would renew for ever, and could not be stopped safely.
func (t *tickets) readKeytab() error {
	if time.Until(grantingTicket(t.cache).EndTime) > failoverPatience {
		return nil
	}
	keys, err := keytab.Load(t.Keytab)
	if err != nil { // The library's own words would show the keys.
		_, err = os.ReadFile(t.Keytab)
		return cmp.Or(err, fmt.Errorf("%s is no keytab", t.Keytab))
	}
	held := map[string]bool{}
	for _, entry := range keys.Entries {
		held[strings.Join(entry.Principal.Components, "/")+"@"+entry.Principal.Realm] = true
	}
	names, principal := slices.Sorted(maps.Keys(held)), t.Principal
	if principal == "" && len(names) == 1 {
		principal = names[0]
	} else if !strings.Contains(principal, "@") {
		principal += "@" + t.config.LibDefaults.DefaultRealm
	}
	if !held[principal] {
		return fmt.Errorf("give --principal as one of those in %s: %s", t.Keytab, strings.Join(names, ", "))
	}
	name, realm, _ := strings.Cut(principal, "@")
	login := client.NewWithKeytab(name, realm, keys, t.config, client.DisablePAFXFAST(true))
	request, err := messages.NewASReqForTGT(realm, t.config, login.Credentials.CName())
	if err != nil {
		return err
	}
	reply, err := login.ASExchange(realm, request, 0)
	if err != nil {
		return fmt.Errorf("log in to Kerberos as %s: %w", principal, err)
	}
	t.cache = &credentials.CCache{}
	t.cache.DefaultPrincipal.Realm, t.cache.DefaultPrincipal.PrincipalName = realm, login.Credentials.CName()
	return t.keep(reply.Ticket, reply.DecryptedEncPart)
}

// keep needs mu.
func (t *tickets) keep(ticket messages.Ticket, granted messages.EncKDCRepPart) error {
	encoded, err := ticket.Marshal()
	held := &credentials.Credential{
		Ticket: encoded, Key: granted.Key, StartTime: granted.StartTime, EndTime: granted.EndTime, RenewTill: granted.RenewTill,
	}
	held.Server.PrincipalName, t.cache.Credentials = ticket.SName, []*credentials.Credential{held}
	return err
}

func grantingTicket(cache *credentials.CCache) *credentials.Credential {
	if cache != nil {
		name := types.PrincipalName{NameType: nametype.KRB_NT_SRV_INST, NameString: []string{"krbtgt", cache.GetClientRealm()}}
		if ticket, found := cache.GetEntry(name); found {
			return ticket
		}
	}
	return &credentials.Credential{}
}

// readCache needs mu. It takes the file's ticket if kinit has put a later one there, for the same principal.
func (t *tickets) readCache() error {
	name := cmp.Or(os.Getenv("KRB5CCNAME"), "/tmp/krb5cc_"+strconv.Itoa(os.Getuid()))
	if kind, _, found := strings.Cut(name, ":"); found && kind != "FILE" && !strings.Contains(kind, "/") {
		return fmt.Errorf("a ticket cache of the kind %s is not supported: set KRB5CCNAME to a FILE", kind)
	}
	stored, err := loadCache(strings.TrimPrefix(name, "FILE:"))
	if err == nil && grantingTicket(stored).EndTime.After(grantingTicket(t.cache).EndTime) &&
		(t.cache == nil || stored.GetClientPrincipalName().Equal(t.cache.GetClientPrincipalName())) {
		stored.Credentials, t.cache = []*credentials.Credential{grantingTicket(stored)}, stored
	}
	if time.Now().After(grantingTicket(t.cache).EndTime) {
		return cmp.Or(err, fmt.Errorf("%s has no ticket that is still valid", name))
	}
	return nil
}

func loadCache(path string) (cache *credentials.CCache, err error) {
	defer func() {
		if recover() != nil { // The library does not check lengths, and kinit may be half-way.
			err = fmt.Errorf("%s is no ticket cache", path)
		}
	}()
	return credentials.LoadCCache(path)
}

// keepRenewed does what kinit -R would, in memory, so that a failover after the ticket's first lifetime finds one.
func (t *tickets) keepRenewed(ctx context.Context) {
	for t.Keytab == "" {
		t.mu.Lock()
		left := time.Until(grantingTicket(t.cache).EndTime)
		t.mu.Unlock()
		if throttle.Sleep(ctx, max(left/2, time.Second)) != nil {
			return
		}
		_ = t.renew() // It is tried again, and the login that needs it will tell.
	}
}

func (t *tickets) renew() error {
	login, err := t.logIn()
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	held := grantingTicket(t.cache)
	var ticket messages.Ticket
	if err := ticket.Unmarshal(held.Ticket); err != nil || !held.RenewTill.After(held.EndTime) {
		return err
	}
	_, reply, err := login.TGSREQGenerateAndExchange(ticket.SName, ticket.Realm, ticket, held.Key, true)
	if err != nil {
		return err
	}
	return t.keep(reply.Ticket, reply.DecryptedEncPart)
}
