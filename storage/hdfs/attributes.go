package hdfs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"cassbridge/storage/internal/hadoop"
)

// The flags of a fileStatus. Hadoop 2 has none, and marks an ACL by a bit of the mode.
const (
	hasACLFlag        = 0x1
	snapshottableFlag = 0x8
	hasACLModeBit     = 1 << 12
)

// actionNames are in the order of AclEntryProto.FsActionProto, and so are actionLetters.
var (
	actionNames   = []string{"NONE", "EXECUTE", "WRITE", "WRITE_EXECUTE", "READ", "READ_EXECUTE", "READ_WRITE", "PERM_ALL"}
	actionLetters = []string{"---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"}
)

// builtInPolicies are the erasure-coding policies that a NameNode gives only by their number.
var builtInPolicies = map[int]string{1: "RS-6-3-1024k", 2: "RS-3-2-1024k", 3: "RS-LEGACY-6-3-1024k", 4: "XOR-2-1-1024k", 5: "RS-10-4-1024k"}

func (f *fileSystem) Attributes(ctx context.Context, folder string) (hadoop.Attributes, error) {
	status, err := f.fileStatus(ctx, folder)
	if err != nil {
		return hadoop.Attributes{}, err
	}
	attributes := hadoop.Attributes{
		Owner:           status.Owner,
		Group:           status.Group,
		Mode:            status.Permission.Perm & 0o1777,
		IsSnapshottable: status.Flags&snapshottableFlag != 0,
	}
	if policy := status.ECPolicy; policy != nil {
		attributes.ErasureCoding = cmp.Or(policy.Name, builtInPolicies[policy.ID], fmt.Sprint("number ", policy.ID))
	}
	if status.Flags&hasACLFlag != 0 || status.Permission.Perm&hasACLModeBit != 0 {
		if attributes.ACL, err = f.acl(ctx, folder); err != nil {
			return attributes, err
		}
	}
	if attributes.XAttrs, err = f.xattrs(ctx, folder); err != nil {
		return attributes, err
	}
	if attributes.HasQuota, err = f.hasQuota(ctx, folder); err != nil {
		return attributes, err
	}
	var reply struct {
		StoragePolicy struct{ Name string }
		Zone          *struct{ Path string }
	}
	if status.StoragePolicy != 0 {
		if err := f.call(ctx, "getStoragePolicy", fields{"path": folder}, &reply); err != nil {
			return attributes, err
		}
	}
	err = f.call(ctx, "getEZForPath", fields{"src": folder}, &reply)
	attributes.StoragePolicy = reply.StoragePolicy.Name
	attributes.Encrypted = reply.Zone != nil
	attributes.IsZoneRoot = reply.Zone != nil && reply.Zone.Path == folder
	return attributes, err
}

func (f *fileSystem) acl(ctx context.Context, folder string) ([]string, error) {
	var reply struct {
		Result struct {
			Entries []struct{ Scope, Type, Name, Permissions string }
		}
	}
	if err := f.call(ctx, "getAclStatus", fields{"src": folder}, &reply); err != nil {
		return nil, err
	}
	var acl []string
	for _, entry := range reply.Result.Entries {
		text := strings.ToLower(entry.Type) + ":" + entry.Name + ":" + actionLetters[slices.Index(actionNames, entry.Permissions)]
		if entry.Scope == "DEFAULT" {
			text = "default:" + text
		}
		acl = append(acl, text)
	}
	return acl, nil
}

func aclEntry(text string) fields {
	entry := fields{"scope": "ACCESS"}
	text, isDefault := strings.CutPrefix(text, "default:")
	if isDefault {
		entry["scope"] = "DEFAULT"
	}
	parts := strings.Split(text, ":")
	entry["type"] = strings.ToUpper(parts[0])
	if parts[1] != "" {
		entry["name"] = parts[1]
	}
	entry["permissions"] = slices.Index(actionLetters, parts[len(parts)-1])
	return entry
}

func (f *fileSystem) xattrs(ctx context.Context, folder string) (map[string]string, error) {
	var reply struct {
		XAttrs []struct {
			Namespace, Name string
			Value           []byte
		}
	}
	err := f.call(ctx, "getXAttrs", fields{"src": folder}, &reply)
	values := map[string]string{}
	for _, xattr := range reply.XAttrs {
		values[strings.ToLower(xattr.Namespace)+"."+xattr.Name] = string(xattr.Value)
	}
	return values, err
}

func (f *fileSystem) hasQuota(ctx context.Context, folder string) (bool, error) {
	var reply struct {
		Usage struct {
			Quota, SpaceQuota uint64 `json:",string"`
			TypeQuotaInfos    struct {
				TypeQuotaInfo []struct {
					Quota uint64 `json:",string"`
				}
			}
		}
	}
	err := f.call(ctx, "getQuotaUsage", fields{"path": folder}, &reply)
	quotas := []uint64{reply.Usage.Quota, reply.Usage.SpaceQuota}
	for _, ofType := range reply.Usage.TypeQuotaInfos.TypeQuotaInfo {
		quotas = append(quotas, ofType.Quota)
	}
	const none = math.MaxUint64 // Java's -1.
	return slices.Min(quotas) != none, err
}

func (f *fileSystem) Change(ctx context.Context, folder string, change hadoop.Change) error {
	request := fields{"src": folder}
	var method string
	switch change := change.(type) {
	case hadoop.SetOwner:
		method = "setOwner"
		request["username"] = change.Owner
		request["groupname"] = change.Group
	case hadoop.SetMode:
		method = "setPermission"
		request["permission"] = fields{"perm": change}
	case hadoop.RemoveACL:
		method = "removeAcl"
	case hadoop.AddACL:
		method = "modifyAclEntries"
		var entries []fields
		for _, text := range change {
			entries = append(entries, aclEntry(text))
		}
		request["aclSpec"] = entries
	case hadoop.AddXAttr:
		const create = 1
		namespace, name, _ := strings.Cut(change.Name, ".")
		method = "setXAttr"
		request["xAttr"] = fields{"namespace": strings.ToUpper(namespace), "name": name, "value": []byte(change.Value)}
		request["flag"] = create
	case hadoop.SetStoragePolicy:
		method = "setStoragePolicy"
		request["policyName"] = change
	case hadoop.SetErasureCoding:
		method = "setErasureCodingPolicy"
		request["ecPolicyName"] = change
	}
	return f.call(ctx, method, request, nil)
}
